// Package kube writes the Kubernetes manifests that run a herdlab command as
// shards: an Indexed Job, a ConfigMap with its files, and a provider with its
// Service if it needs one. It never talks to a cluster.
package kube

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/herdlab/herdlab/results"
)

const (
	// Port is where the provider listens, in its pod and on its Service.
	Port = 8080
	// maxData is the most that Kubernetes lets a ConfigMap or a Secret hold.
	maxData = 1 << 20
	// maxName leaves room in a pod's 63-letter host name for what Kubernetes adds.
	maxName = 45
)

// Arg is one argument of a pod's command, in which Kubernetes replaces $(NAME)
// with a variable. Join them with +, and make users' text into one with Text.
type Arg string

// Text returns the Arg that reaches the program as exactly the given text.
func Text(text string) Arg { return Arg(strings.ReplaceAll(text, "$", "$$")) }

// What a pod learns only in the cluster.
const (
	// Index is a shard's.
	Index Arg = "$(JOB_COMPLETION_INDEX)"
	// ProviderHost is the name by which shards reach the provider's Service.
	ProviderHost Arg = "$(HERDLAB_PROVIDER)"
	// PodIP is the provider's own address.
	PodIP Arg = "$(POD_IP)"
)

// Plan is a run as Kubernetes is to see it.
type Plan struct {
	// Name is that of the Job, the ConfigMap and the Secret.
	Name  string
	Image string
	// CPU and Memory are each pod's, both asked for and allowed.
	CPU, Memory string
	Count       int
	// Live says that the shards send real traffic, and so must never run twice.
	Live bool
	// Shards and Provider are the two kinds of pod. Without Args there is no provider.
	Shards, Provider Pod

	files []file
}

// Pod is herdlab's command in one kind of pod, and the secrets that it may read.
type Pod struct {
	Args    []Arg
	secrets []Secret
}

// Secret is one key of the run's Secret. The manifests hold only its name.
type Secret struct {
	Key string
	// About says what it is, without giving it away.
	About  string
	value  []byte
	isFile bool
}

type file struct {
	name string
	data []byte
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	notInKey  = regexp.MustCompile(`[^\w.-]+|^\W+`)
	validName = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)
	validCPU  = regexp.MustCompile(`^([1-9]\d{0,5}m?|\d{1,3}\.\d{0,2}[1-9]0{0,2}|[1-9]\d{0,2}\.0+)$`)
	validSize = regexp.MustCompile(`^[1-9]\d{0,5}(\.\d{1,2})?[MG]i?$`)
	reference = regexp.MustCompile(`^\w[\w.:/@+-]*$`)
)

// NameFor returns a valid Name for a run of the named scenario.
func NameFor(scenario string) string {
	name := "herdlab-" + strings.Trim(notInName.ReplaceAllString(strings.ToLower(scenario), "-"), "-")
	return strings.TrimRight(name[:min(len(name), maxName)], "-")
}

// File puts a file in every pod's working folder, and returns its name there,
// which is as close to the given one as a ConfigMap allows.
func (p *Plan) File(name string, data []byte) string {
	name = notInKey.ReplaceAllString(filepath.Base(name), "_")
	name = strings.TrimPrefix(name[max(len(name)-100, 0):], secretPrefix)
	for base, n := name, 2; ; n++ {
		i := slices.IndexFunc(p.files, func(f file) bool { return f.name == name })
		if i < 0 {
			p.files = append(p.files, file{name, data})
		}
		if i < 0 || slices.Equal(p.files[i].data, data) {
			return name
		}
		name = fmt.Sprintf("%d-%s", n, base)
	}
}

const secretPrefix = "secret-"

// Secret returns an Arg that the pod gets from the Secret. Kind is a word of
// lower-case letters and dashes, from which the key is made.
func (p *Plan) Secret(pod *Pod, kind, about, value string) Arg {
	return Arg("$(" + variable(p.addSecret(pod, kind, Secret{About: about, value: []byte(value)})) + ")")
}

// SecretFile is Secret for a file, and returns its name in the working folder.
func (p *Plan) SecretFile(pod *Pod, kind, about string, data []byte) Arg {
	return Arg(secretPrefix + p.addSecret(pod, kind, Secret{About: about, value: data, isFile: true}))
}

func (p *Plan) addSecret(pod *Pod, kind string, s Secret) string {
	s.Key = fmt.Sprintf("%s-%d", kind, len(p.Secrets())+1)
	pod.secrets = append(pod.secrets, s)
	return s.Key
}

func variable(key string) string {
	return "HERDLAB_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// Secrets lists the keys that the Secret must have before the pods can start.
func (p *Plan) Secrets() []Secret { return slices.Concat(p.Shards.secrets, p.Provider.secrets) }

// SaveSecrets writes each key as a file that only its owner can read, in a folder
// that must be new or empty, for "kubectl create secret generic --from-file".
func (p *Plan) SaveSecrets(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and all that is in it would go into the Secret", dir)
	}
	for _, s := range p.Secrets() {
		if err := os.WriteFile(filepath.Join(dir, s.Key), s.value, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// ProviderName is that of the provider's Job and Service.
func (p *Plan) ProviderName() string { return p.Name + "-provider" }

// Selector picks all of the run's objects and pods.
func (p *Plan) Selector() string { return "app.kubernetes.io/instance=" + p.Name }

// Check finds what a cluster would refuse.
func (p *Plan) Check() error {
	switch {
	case p.Count < 1 || p.Count > results.MaxShards:
		return fmt.Errorf("a run has from 1 to %d shards, not %d", results.MaxShards, p.Count)
	case !validName.MatchString(p.Name) || len(p.Name) > maxName:
		return fmt.Errorf("the name %q must be at most %d lower-case letters, digits and dashes, with a letter first and no dash last", p.Name, maxName)
	case !reference.MatchString(p.Image):
		return fmt.Errorf("%q is not an image, such as registry.example.com/herdlab:1.0", p.Image)
	case !validCPU.MatchString(p.CPU):
		return fmt.Errorf("%q is not an amount of CPU, such as 2 or 500m", p.CPU)
	case !validSize.MatchString(p.Memory):
		return fmt.Errorf("%q is not an amount of memory, such as 512Mi or 2Gi", p.Memory)
	case slices.ContainsFunc(slices.Concat(p.Shards.Args, p.Provider.Args), func(a Arg) bool { return !utf8.ValidString(string(a)) }):
		return errors.New("an argument is not UTF-8, which a manifest cannot hold")
	}
	var secrets []file
	for _, s := range p.Secrets() {
		secrets = append(secrets, file{s.About, s.value})
	}
	return errors.Join(fits("ConfigMap", p.files), fits("Secret", secrets))
}

func fits(kind string, files []file) error {
	var total int
	var largest file
	for _, f := range files {
		if total += len(f.data); len(f.data) > len(largest.data) {
			largest = f
		}
	}
	if total > maxData {
		return fmt.Errorf("%s (%d KiB) cannot travel to the pods: a %s holds 1024 KiB in all; make it smaller, or run the shards another way",
			largest.name, len(largest.data)>>10, kind)
	}
	return nil
}
