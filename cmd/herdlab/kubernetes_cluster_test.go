//go:build e2e

package main

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// cluster is a real kube-apiserver and etcd on loopback. It has no nodes: the tests
// stand in for the Job controller, the kubelet and DNS.
type cluster struct{ dir, server, token string }

func loopbackAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{dir: t.TempDir(), server: loopbackAddress(t), token: rand.Text()}
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalECPrivateKey(key)
	writeFiles(t, c.dir, map[string]string{
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"tokens.csv":   c.token + ",test,1,system:masters\n",
		"config":       "",
	})
	log, err := os.Create(filepath.Join(c.dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	etcd, peer := "http://"+loopbackAddress(t), "http://"+loopbackAddress(t)
	for _, command := range [][]string{
		{
			"etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		},
		{
			"kube-apiserver", "--etcd-servers=" + etcd, "--cert-dir=.", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strings.TrimPrefix(c.server, "127.0.0.1:"),
			"--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24", "--disable-admission-plugins=ServiceAccount",
			"--service-account-issuer=https://" + c.server, "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		},
	} {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, log, log
		if err := cmd.Start(); err != nil {
			t.Fatalf("%v; conda-forge has it, in etcd or kubernetes-server", err)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	for limit := time.Now().Add(90 * time.Second); ; time.Sleep(500 * time.Millisecond) {
		_, err := c.try("default", "", "get", "--raw=/readyz")
		if err == nil {
			return c
		}
		if _, missing := exec.LookPath("kubectl"); missing != nil || time.Now().After(limit) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("%v\n%s", err, text[max(len(text)-3000, 0):])
		}
	}
}

func (c *cluster) try(namespace, stdin string, args ...string) (string, error) {
	cmd := exec.Command("kubectl", append([]string{
		"--kubeconfig=config", "--cache-dir=cache", "--server=https://" + c.server, "--certificate-authority=apiserver.crt",
		"--token=" + c.token, "--namespace=" + namespace, "--warnings-as-errors",
	}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.dir, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// namespace is one test's part of the cluster, at the restricted Pod Security level.
type namespace struct {
	*testing.T
	cluster *cluster
	name    string
}

func (c *cluster) namespace(t *testing.T, name string) *namespace {
	n := &namespace{t, c, name}
	n.kubectl(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels":
		{"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}}}`, name), "create", "-f", "-")
	return n
}

func (n *namespace) kubectl(stdin string, args ...string) string {
	n.Helper()
	out, err := n.cluster.try(n.name, stdin, args...)
	if err != nil {
		n.Fatal(err)
	}
	return out
}

// apiObject is what the tests read of a ConfigMap, a Secret, a Service or a Job.
type apiObject struct {
	Kind       string
	Metadata   struct{ Name string }
	Data       map[string]json.RawMessage
	BinaryData map[string][]byte
	Spec       struct {
		Completions int
		Selector    map[string]any
		Ports       []struct{ Port, TargetPort int }
		Template    struct {
			Metadata struct{ Labels map[string]string }
			Spec     json.RawMessage
		}
	}
}

type podSpec struct {
	Containers []struct {
		Command, Args []string
		WorkingDir    string
		VolumeMounts  []struct{ MountPath string }
		Env           []struct {
			Name, Value string
			ValueFrom   struct {
				FieldRef     struct{ FieldPath string }
				SecretKeyRef struct{ Name, Key string }
			}
		}
	}
	Volumes []struct {
		Projected struct {
			Sources []struct {
				ConfigMap, Secret struct {
					Name  string
					Items []struct{ Key, Path string }
				}
			}
		}
	}
}

// pods creates the manifests, and returns each pod's command as the server stored it.
// All have the given loopback address, which is also where a Service's name leads.
func (n *namespace) pods(manifests, ip string) (commands []*exec.Cmd) {
	n.kubectl(manifests, "create", "--validate=strict", "-f", "-")
	var stored struct{ Items []apiObject }
	n.decode([]byte(n.kubectl("", "get", "configmaps,secrets,services,jobs", "-o", "json")), &stored)
	k := kubelet{namespace: n, ip: ip, data: map[string]map[string]string{}, services: map[string]bool{}}
	for _, o := range stored.Items {
		k.note(&o, stored.Items)
	}
	for _, o := range stored.Items {
		if o.Kind != "Job" {
			continue
		}
		// Pod Security only warns of a Job, and enforces on its pods.
		n.kubectl(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": %s}`, o.Metadata.Name, o.Spec.Template.Spec),
			"create", "--validate=strict", "--dry-run=server", "-f", "-")
		var spec podSpec
		n.decode(o.Spec.Template.Spec, &spec)
		for index := range o.Spec.Completions {
			commands = append(commands, k.command(&spec, index))
		}
	}
	return commands
}

func (n *namespace) decode(data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		n.Fatal(err)
	}
}

type kubelet struct {
	*namespace
	ip       string
	data     map[string]map[string]string // by kind and name, then by key
	services map[string]bool              // those that lead to a pod
}

func (k *kubelet) note(o *apiObject, all []apiObject) {
	data := map[string]string{}
	for key, raw := range o.Data {
		var text string
		var secret []byte
		if o.Kind == "Secret" {
			k.decode(raw, &secret)
		} else {
			k.decode(raw, &text)
		}
		data[key] = text + string(secret)
	}
	for key, value := range o.BinaryData {
		data[key] = string(value)
	}
	k.data[o.Kind+"/"+o.Metadata.Name] = data
	for _, job := range all {
		selected := o.Kind == "Service" && job.Spec.Completions == 1 && o.Spec.Ports[0].Port == o.Spec.Ports[0].TargetPort
		for label, value := range o.Spec.Selector {
			selected = selected && value == any(job.Spec.Template.Metadata.Labels[label])
		}
		k.services[o.Metadata.Name] = k.services[o.Metadata.Name] || selected
	}
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func (k *kubelet) command(spec *podSpec, index int) *exec.Cmd {
	container, env, files := spec.Containers[0], map[string]string{}, map[string]string{}
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case from.FieldRef.FieldPath == "metadata.annotations['batch.kubernetes.io/job-completion-index']":
			env[v.Name] = strconv.Itoa(index)
		case from.FieldRef.FieldPath == "status.podIP", k.services[v.Value]:
			env[v.Name] = k.ip
		case from.SecretKeyRef.Name != "":
			env[v.Name] = k.data["Secret/"+from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		default:
			k.Fatalf("no value for %+v", v)
		}
	}
	for _, source := range spec.Volumes[0].Projected.Sources {
		for _, item := range source.ConfigMap.Items {
			files[item.Path] = k.data["ConfigMap/"+source.ConfigMap.Name][item.Key]
		}
		for _, item := range source.Secret.Items {
			files[item.Path] = k.data["Secret/"+source.Secret.Name][item.Key]
		}
	}
	if container.WorkingDir != container.VolumeMounts[0].MountPath {
		k.Fatalf("the files are not in the working folder: %+v", container)
	}
	cmd := exec.Command(container.Command[0], container.Command[1:]...)
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, variableReference.ReplaceAllStringFunc(arg, func(reference string) string {
			if reference == "$$" {
				return "$"
			}
			return cmp.Or(env[reference[2:len(reference)-1]], reference)
		}))
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Dir = k.TempDir()
	writeFiles(k.T, cmd.Dir, files)
	k.Cleanup(func() {
		if entries, _ := os.ReadDir(cmd.Dir); len(entries) != len(files) {
			k.Errorf("a pod wrote to its folder, which is read-only in a cluster: %v", entries)
		}
	})
	return cmd
}

// runPods runs them all at once, and returns their logs as kubectl would.
func runPods(t *testing.T, status int, pods []*exec.Cmd) (logs string) {
	t.Helper()
	for _, pod := range pods {
		pod.Stdout = new(bytes.Buffer)
		pod.Stderr = pod.Stdout
		if err := pod.Start(); err != nil {
			t.Fatal(err)
		}
	}
	for _, pod := range pods {
		_ = pod.Wait()
		if pod.ProcessState.ExitCode() != status {
			t.Errorf("%q: %v\n%.1500s", pod.Args, pod.ProcessState, pod.Stdout)
		}
		logs += fmt.Sprint(pod.Stdout)
	}
	return logs
}
