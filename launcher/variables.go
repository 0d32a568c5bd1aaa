package main

// A worker gives each step its variables as the kubelet would have.

import (
	"regexp"
	"strings"
)

// The worker's container gets those from `envFrom` and `valueFrom` under these, since Kubernetes
// resolves them. src/tiphys/pods/workers/containers.py writes them.
const (
	fromPrefix  = "TIPHYS_FROM_"
	valuePrefix = "TIPHYS_VALUE_"
)

var (
	reference       = regexp.MustCompile(`\$\$|\$\(([^)]*)\)`)
	serviceVariable = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_.*)?|PORT(_\d+_.*)?)$`)
)

// Variable has a value, or else names the variable of the container that holds it.
type Variable struct {
	Name  string
	Value string
	From  string
}

// environmentOf also expands `$(NAME)` in the command. That knows no variable of the image.
func environmentOf(job *Job, own []string) (variables, command []string) {
	inherited, given := map[string]string{}, map[string]string{}
	for _, pair := range own {
		name, value, _ := strings.Cut(pair, "=")
		inherited[name] = value
		if !strings.HasPrefix(name, "TIPHYS_") && serviceVariable.MatchString(name) {
			given[name] = value
		}
	}
	for name, value := range inherited {
		if short, isFrom := strings.CutPrefix(name, fromPrefix); isFrom {
			given[short] = value
		}
	}
	for _, variable := range job.Variables {
		if variable.From == "" {
			given[variable.Name] = expand(variable.Value, given)
		} else if value, exists := inherited[variable.From]; exists {
			given[variable.Name] = value
		}
	}
	for name, value := range inherited {
		_, isGiven := given[name]
		if !isGiven && !strings.HasPrefix(name, fromPrefix) && !strings.HasPrefix(name, valuePrefix) {
			variables = append(variables, name+"="+value)
		}
	}
	for name, value := range given {
		variables = append(variables, name+"="+value)
	}
	for _, word := range job.Command {
		command = append(command, expand(word, given))
	}
	return variables, command
}

func expand(text string, values map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		if value, exists := values[found[2:len(found)-1]]; exists {
			return value
		}
		return found
	})
}
