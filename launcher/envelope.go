package main

// An envelope is "tiphys1 CHECKSUM BODY". The body is a report's JSON, or that deflated and in
// base64. The checksum is the body's CRC-32, and shows when the kubelet has cut the message.

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"sort"
	"strings"
)

// storedBytes leaves room for the rest of the object under etcd's 1.5 MiB.
const storedBytes = 1400 << 10

func encode(value any) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Only our own plain structs come here.
	}
	return bytes.TrimSpace(buffer.Bytes())
}

// seal wraps the report, deflated if that is the only way to stay within `room`.
func seal(report *Report, room int) string {
	body := bytes.ToValidUTF8(encode(report), []byte("\uFFFD"))
	plain := wrap(string(body))
	if len(plain) <= room {
		return plain
	}
	var deflated bytes.Buffer
	writer, _ := flate.NewWriter(&deflated, flate.DefaultCompression)
	_, _ = writer.Write(body)
	_ = writer.Close()
	if packed := wrap(base64.StdEncoding.EncodeToString(deflated.Bytes())); len(packed) < len(plain) {
		return packed
	}
	return plain
}

func wrap(body string) string {
	return fmt.Sprintf("tiphys1 %08x %s", crc32.ChecksumIEEE([]byte(body)), body)
}

func deliver(plan *Plan, report *Report) error {
	return os.WriteFile(plan.MessageFile, []byte(envelopeFor(plan, report)), 0o666)
}

// envelopeFor sends the report by the first way that takes it. Outputs are never cut short.
func envelopeFor(plan *Plan, report *Report) string {
	whole := seal(report, plan.SafeBytes)
	if len(whole) <= plan.SafeBytes {
		return whole
	}
	if short := sealWithShorterMessage(*report, plan.SafeBytes); len(short) <= plan.SafeBytes {
		return short
	}
	rest := Report{Message: report.Message, Interrupted: report.Interrupted}
	err := store(plan, whole)
	if err == nil {
		rest.Stored = fmt.Sprintf("%x", sha256.Sum256([]byte(whole)))
	} else if len(whole) <= plan.MostBytes {
		return whole // It fits unless containers were injected, and then the checksum tells.
	} else {
		rest.Error = fmt.Sprintf("%s too large for the termination message (%d bytes): %s",
			describeLargest(report), plan.MostBytes, err)
		rest.Error = rest.Error[:min(len(rest.Error), plan.SafeBytes*2/3)]
	}
	return sealWithShorterMessage(rest, plan.SafeBytes)
}

// The kubelet would have cut the command's own message too.
func sealWithShorterMessage(report Report, room int) string {
	for {
		envelope := seal(&report, room)
		if len(envelope) <= room || report.Message == "" {
			return envelope
		}
		report.Message = lastBytes(report.Message, len(report.Message)*3/4)
	}
}

func store(plan *Plan, envelope string) error {
	if len(envelope) > storedBytes {
		return fmt.Errorf("at %d bytes compressed, also for a WorkflowTaskResult; use an artifact", len(envelope))
	}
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
	if report.Result != nil {
		sizes["the result"] = len(*report.Result)
	}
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
