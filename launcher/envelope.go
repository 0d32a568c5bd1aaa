package main

// An envelope is "tiphys1 CHECKSUM BODY". The body is a report's JSON, or that deflated and in
// base64. The checksum is the body's CRC-32, and shows when the kubelet has cut the message.

import (
	"bufio"
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	storedBytes   = 1400 << 10 // Leaves room for the rest of the object under etcd's 1.5 MiB.
	inflatedBytes = 32 << 20   // The most that the controller inflates.
	pieceBytes    = 32 << 10
)

var errNoRoom = errors.New("no room")

func encode(value any) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Only our own plain structs come here.
	}
	return bytes.TrimSpace(buffer.Bytes())
}

// writeTo encodes the result piece by piece. Copies of a large one would exceed a small container's
// memory, and so kill a step that has succeeded.
func (report *Report) writeTo(to io.Writer) error {
	rest := *report
	rest.Result = nil
	others := bytes.ToValidUTF8(encode(rest), []byte("\uFFFD"))
	if report.Result == nil {
		_, err := to.Write(others)
		return err
	}
	writer := bufio.NewWriter(to) // It keeps the first error.
	writer.WriteString(`{"result":"`)
	for text := *report.Result; text != ""; {
		size := min(len(text), pieceBytes)
		for size < min(len(text), pieceBytes+utf8.UTFMax) && !utf8.RuneStart(text[size]) {
			size++
		}
		quoted := encode(text[:size])
		writer.Write(quoted[1 : len(quoted)-1])
		text = text[size:]
	}
	writer.WriteByte('"')
	if string(others) != "{}" {
		writer.WriteByte(',')
	}
	writer.Write(others[1:])
	return writer.Flush()
}

// bounded refuses what goes past its room.
type bounded struct {
	to   io.Writer
	room int
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, errNoRoom
	}
	return b.to.Write(data)
}

// seal wraps the report in at most `room` bytes, deflated unless it is short or does not shrink.
func seal(report *Report, room int) (envelope string, fits bool) {
	attempt := func(room int, write func(io.Writer) error) bool {
		var body strings.Builder
		if write(&bounded{&body, room - len(wrap(""))}) != nil {
			return false
		}
		envelope = wrap(body.String())
		return true
	}
	fits = attempt(min(room, messageBytes), report.writeTo) ||
		attempt(room, report.deflateTo) ||
		attempt(room, report.writeTo)
	return envelope, fits
}

func (report *Report) deflateTo(to io.Writer) error {
	encoder := base64.NewEncoder(base64.StdEncoding, to)
	deflater, _ := flate.NewWriter(encoder, flate.DefaultCompression)
	return errors.Join(report.writeTo(&bounded{deflater, inflatedBytes}), deflater.Close(), encoder.Close())
}

func wrap(body string) string {
	return fmt.Sprintf("tiphys1 %08x %s", crc32.ChecksumIEEE([]byte(body)), body)
}

func deliver(plan *Plan, report *Report) error {
	return os.WriteFile(plan.MessageFile, []byte(envelopeFor(plan, report)), 0o666)
}

// envelopeFor never cuts an output short. If they do not fit, the result is left out, since perhaps
// nothing reads it. If the rest does not fit either, the step ends in Error.
func envelopeFor(plan *Plan, report *Report) string {
	if report.Used != nil { // It goes only where it takes no room from anything else.
		if envelope, fits := seal(report, plan.SafeBytes); fits {
			return envelope
		}
		report.Used = nil
	}
	envelope, err := send(plan, report)
	if err != nil && report.Result != nil && *report.Result != "" {
		report.dropResult(len(*report.Result), err)
		envelope, err = send(plan, report)
	}
	if err == nil {
		return envelope
	}
	why := fmt.Sprintf("%s too large for the termination message (%d bytes): %s",
		describeLargest(report), plan.MostBytes, err)
	rest := Report{Message: report.Message, Interrupted: report.Interrupted}
	rest.Error = why[:min(len(why), plan.SafeBytes*2/3)]
	envelope, _ = sealWithShorterMessage(rest, plan.SafeBytes)
	return envelope
}

// send uses the first way that takes the whole report, and returns the termination message.
func send(plan *Plan, report *Report) (string, error) {
	if envelope, fits := sealWithShorterMessage(*report, plan.SafeBytes); fits {
		return envelope, nil
	}
	whole, fits := seal(report, storedBytes)
	if !fits {
		return "", fmt.Errorf("a WorkflowTaskResult holds %d bytes after compression; use an artifact", storedBytes)
	}
	err := store(plan, whole)
	if err == nil {
		rest := Report{Message: report.Message, Interrupted: report.Interrupted}
		rest.Stored = fmt.Sprintf("%x", sha256.Sum256([]byte(whole)))
		envelope, _ := sealWithShorterMessage(rest, plan.SafeBytes)
		return envelope, nil
	}
	if envelope, fits := seal(report, plan.MostBytes); fits {
		return envelope, nil // It arrives unless containers were injected, and then the checksum tells.
	}
	return "", err
}

// The kubelet would have cut the command's own message too.
func sealWithShorterMessage(report Report, room int) (string, bool) {
	for {
		envelope, fits := seal(&report, room)
		if fits || report.Message == "" {
			return envelope, fits
		}
		report.Message = lastBytes(report.Message, len(report.Message)*3/4)
	}
}

func store(plan *Plan, envelope string) error {
	api, err := connect(plan)
	if err == nil {
		err = api.putPatiently(taskResult{Message: envelope}, "")
	}
	if err != nil {
		return fmt.Errorf("cannot write a WorkflowTaskResult: %w", err)
	}
	return nil
}

func describeLargest(report *Report) string {
	sizes := map[string]int{"the executor's outputs": len(report.Outcome)}
	for name, value := range report.Parameters {
		sizes[fmt.Sprintf("output parameter '%s'", name)] = len(value)
	}
	var names []string
	for name, size := range sizes {
		if size > 0 {
			names = append(names, name)
		}
	}
	sort.Slice(names, func(a, b int) bool { return sizes[names[a]] > sizes[names[b]] })
	names = names[:min(len(names), 3)]
	for index, name := range names {
		names[index] = fmt.Sprintf("%s (%d bytes)", name, sizes[name])
	}
	return strings.Join(names, ", ") + ":"
}
