package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	progressLabel = "tiphys.io/progress"

	requestTime = 30 * time.Second
	// An overloaded API server must not fail a step whose work is done.
	patience   = 10 * time.Minute
	longestNap = 15 * time.Second
)

// api writes WorkflowTaskResults with the two verbs that Argo's executor role has: create and patch.
type api struct {
	plan   *Plan
	url    string
	client *http.Client
}

type taskResult struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Metadata   map[string]any `json:"metadata"`
	Message    string         `json:"message,omitempty"`
	Progress   string         `json:"progress,omitempty"`
}

type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("%s (status %d)", r.message, r.status) }

func isPassing(err error) bool {
	var refused *refusal
	if errors.As(err, &refused) {
		return refused.status == http.StatusTooManyRequests || refused.status >= 500 ||
			refused.status == http.StatusRequestTimeout || refused.status == http.StatusConflict
	}
	return !errors.As(err, new(*tls.CertificateVerificationError)) && !errors.Is(err, os.ErrPermission)
}

func connect(plan *Plan) (*api, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	authority, err := os.ReadFile(filepath.Join(plan.AccountFolder, "ca.crt"))
	if err != nil || host == "" {
		return nil, errors.New("the pod has no service account token")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	// No proxy: the container's HTTPS_PROXY is meant for the command.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute}
	return &api{
		plan: plan,
		url: fmt.Sprintf("https://%s/apis/argoproj.io/v1alpha1/namespaces/%s/workflowtaskresults",
			net.JoinHostPort(host, port), plan.Namespace),
		client: &http.Client{Transport: transport, Timeout: requestTime},
	}, nil
}

func (a *api) putPatiently(result taskResult, suffix string) error {
	giveUp := time.Now().Add(patience)
	for nap := 200 * time.Millisecond; ; nap = min(2*nap, longestNap) {
		err := a.put(result, suffix)
		if err == nil || !isPassing(err) || time.Now().After(giveUp) {
			return err
		}
		wait := nap/2 + time.Duration(rand.Int63n(int64(nap)))
		var refused *refusal
		if errors.As(err, &refused) {
			wait = max(wait, refused.retryAfter)
		}
		time.Sleep(wait)
	}
}

// put names the result by the pod's UID, since a retried workflow uses pod names again.
func (a *api) put(result taskResult, suffix string) error {
	labels := map[string]string{}
	for key, value := range a.plan.Labels {
		labels[key] = value
	}
	if result.Progress != "" {
		labels[progressLabel] = "true"
	}
	name := a.plan.podUID + suffix
	owner := map[string]string{"apiVersion": "v1", "kind": "Pod", "name": a.plan.Pod, "uid": a.plan.podUID}
	result.APIVersion, result.Kind = "argoproj.io/v1alpha1", "WorkflowTaskResult"
	result.Metadata = map[string]any{"name": name, "labels": labels, "ownerReferences": []any{owner}}

	body := encode(result)
	err := a.send(http.MethodPost, a.url, "application/json", body)
	var refused *refusal
	if errors.As(err, &refused) && refused.status == http.StatusConflict {
		return a.send(http.MethodPatch, a.url+"/"+name, "application/merge-patch+json", body)
	}
	return err
}

func (a *api) send(method, url, contentType string, body []byte) error {
	token, err := os.ReadFile(filepath.Join(a.plan.AccountFolder, "token")) // It rotates.
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	request.Header.Set("Content-Type", contentType)
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < 300 {
		_, _ = io.Copy(io.Discard, response.Body)
		return nil
	}
	status := struct{ Message string }{Message: http.StatusText(response.StatusCode)}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&status)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &refusal{response.StatusCode, status.Message, time.Duration(seconds) * time.Second}
}
