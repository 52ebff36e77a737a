package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lstmrt/lstmrt/internal/load"
	"github.com/lstmrt/lstmrt/internal/must"
)

// background runs a program until the test ends, and shows its output if the test fails.
func background(t *testing.T, prepare func(*exec.Cmd), name string, args ...string) {
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	if cmd.Stdout, cmd.Stderr = &output, &output; prepare != nil {
		prepare(cmd)
	}
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s said:\n%s", name, output.String()[max(0, output.Len()-2000):])
		}
	})
}

func listenOnLoopback(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must.Succeed(t, err)
	return listener
}

func (b binary) testLostReplica(t *testing.T) {
	haproxy := program(t, "LSTMRT_HAPROXY", "HAProxy's program")
	const streams, steps = 24, 80
	s := newScript(t, streams, steps)
	lost, survivor := b.serve(t, s.path), b.serve(t, s.path)
	front := listenOnLoopback(t)
	defer front.Close()
	socket, err := front.File()
	must.Succeed(t, err)
	background(t, func(cmd *exec.Cmd) {
		cmd.ExtraFiles, cmd.Env = []*os.File{socket}, []string{"LISTEN=fd@3", "REPLICA_1=" + lost.HTTP, "REPLICA_2=" + survivor.HTTP}
	}, haproxy, "-db", "-f", "../../docker/haproxy.cfg")
	must.Succeed(t, socket.Close())

	kill := sync.OnceValue(func() error {
		if samples, err := lost.Metrics(); samples[`lstmrt_steps_total{model="model"}`] == 0 {
			return fmt.Errorf("the replica had served nothing: %w", err)
		}
		return lost.Process.Kill()
	})
	withClients(t, load.Addresses{HTTP: front.Addr().String()}, streams, []load.Protocol{load.HTTP}, func(i int, client load.Client) error {
		r := s.request(i, 0, 1)
		for step := range steps {
			if r.Inputs[0] = s.request(i, step, 1).Inputs[0]; i == 0 && step == steps/4 {
				must.Succeed(t, kill())
			}
			got, err := client.Infer(t.Context(), r)
			if err == nil {
				r.Inputs, err = got, s.compare(got, i, step, 1) // y gives its place to the next x
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	drain(t, survivor)
}

// startKubernetes runs an API server with no nodes, and returns kubectl for it.
func startKubernetes(t *testing.T, programs string) func(args ...string) *exec.Cmd {
	// Neither program takes an open socket, so ports are found, and released for them.
	listeners := []*net.TCPListener{listenOnLoopback(t), listenOnLoopback(t), listenOnLoopback(t)}
	etcd, peers, api := "http://"+listeners[0].Addr().String(), "http://"+listeners[1].Addr().String(), listeners[2].Addr().(*net.TCPAddr)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must.Succeed(t, err)
	keyFile := tempFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	folder, token := t.TempDir(), rand.Text()
	for _, l := range listeners {
		must.Succeed(t, l.Close())
	}
	background(t, nil, filepath.Join(programs, "etcd"), "--data-dir", filepath.Join(folder, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	background(t, nil, filepath.Join(programs, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", folder,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", api.Port), "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--token-auth-file", tempFile(t, "tokens.csv", token+",admin,1,system:masters\n"), "--authorization-mode=RBAC")
	kubectl := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), filepath.Join(programs, "kubectl"), append(args,
			fmt.Sprint("--server=https://", api), "--certificate-authority", filepath.Join(folder, "apiserver.crt"), "--token", token)...)
		cmd.Env = []string{"HOME=" + folder} // no cluster of the user's
		return cmd
	}
	for end := time.Now().Add(3 * time.Minute); kubectl("get", "--raw", "/readyz").Run() != nil; time.Sleep(time.Second) {
		if time.Now().After(end) {
			t.Fatal("the API server did not become ready")
		}
	}
	return kubectl
}

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	kubectl := startKubernetes(t, program(t, "LSTMRT_KUBERNETES", "a folder with kube-apiserver, etcd and kubectl"))
	for variant, cards := range map[string]string{"cpu": "", "gpu": "1"} {
		run(t, kubectl("create", "namespace", variant))
		run(t, kubectl("label", "namespace", variant, "pod-security.kubernetes.io/warn=restricted"))
		created := run(t, kubectl("apply", "-n", variant, "-k", "../../docker/kubernetes/"+variant, "--validate=strict", "--warnings-as-errors"))
		var container struct {
			Args      []string
			Resources struct{ Limits map[string]string }
		}
		must.Succeed(t, json.Unmarshal([]byte(run(t, kubectl("get", "-n", variant, "deployment/lstmrt", "-o", "jsonpath={.spec.template.spec.containers[0]}"))), &container))
		s := parseServe(t, container.Args...)
		if strings.Count(created, " created\n") != 4 || container.Resources.Limits["nvidia.com/gpu"] != cards || s.Access.TokenFile == "" || !slices.Equal(s.Name, []string{"model"}) {
			t.Errorf("%s: %s%+v", variant, created, container)
		}
	}
}
