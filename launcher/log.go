package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// The controller sets these for our own containers. src/tiphys/executor/log_lines.py reads them too.
const (
	logLevelVariable  = "TIPHYS_EXECUTOR_LOG_LEVEL"
	logFormatVariable = "TIPHYS_EXECUTOR_LOG_FORMAT"
)

func complain(err error) { writeLog("ERROR", err.Error()) }

func inform(message string) {
	switch strings.ToLower(os.Getenv(logLevelVariable)) {
	case "warn", "warning", "error":
	default:
		writeLog("INFO", message)
	}
}

// writeLog uses the forms by which log pipelines tell Argo's own lines from the step's.
func writeLog(level, message string) {
	now := time.Now().UTC().Format(time.RFC3339)
	if os.Getenv(logFormatVariable) == "json" {
		fmt.Fprintf(os.Stderr, "%s\n", encode(map[string]any{"time": now, "level": level, "msg": message, "argo": true}))
		return
	}
	fmt.Fprintf(os.Stderr, "time=%s level=%s msg=%q argo=true\n", now, level, message)
}
