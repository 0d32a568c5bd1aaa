package main

// A worker hears from the controller on its standard input, which only the API server's `attach`
// reaches, and answers on its standard error. src/tiphys/pods/workers/protocol.py has the messages.

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

const replyMark = "\x1etiphys-reply "

// Order is one message of the controller.
type Order struct {
	Key     []byte // A greeting, which asks for the state of every step.
	Run     *Job
	Stop    string
	Release string
	Quit    bool
}

// Reply tells of some steps, or of all in answer to a greeting.
type Reply struct {
	IsWhole bool             `json:"isWhole,omitempty"`
	IsSpent bool             `json:"isSpent,omitempty"`
	States  map[string]State `json:"states,omitempty"`
}

// readOrders passes over a line that a broken connection cut short, or that two have written to.
func readOrders(from io.Reader, take func(*Order)) {
	reader := bufio.NewReader(from)
	for {
		line, err := reader.ReadString('\n')
		if err != nil {
			return
		}
		line = strings.TrimSuffix(line, "\n")
		body := line[min(len(line), len(wrap(""))):]
		if order := new(Order); wrap(body) == line && json.Unmarshal([]byte(body), order) == nil {
			take(order)
		}
	}
}

// replies are encrypted, since all that a container writes is in its log too, and so reaches
// whatever collects logs. Until a controller has given a key there is nobody to tell.
type replies struct {
	to     io.Writer
	cipher cipher.AEAD
}

func (r *replies) useKey(key []byte) {
	if block, err := aes.NewCipher(key); err == nil {
		r.cipher, _ = cipher.NewGCM(block)
	}
}

func (r *replies) send(reply Reply) {
	if r.cipher == nil {
		return
	}
	nonce := make([]byte, r.cipher.NonceSize())
	_, _ = rand.Read(nonce)
	sealed := r.cipher.Seal(nonce, nonce, encode(reply), nil)
	fmt.Fprintf(r.to, "%s%s\n", replyMark, base64.StdEncoding.EncodeToString(sealed))
}
