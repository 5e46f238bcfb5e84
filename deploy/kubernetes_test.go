package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

// decode refuses what an API server's strict validation would: a repeated or unknown field, or one in the wrong case.
func decode[T any](t *testing.T, document string) (object T) {
	t.Helper()
	text, err := yaml.YAMLToJSONStrict([]byte(document))
	expect.NoError(t, err)
	faults, err := json.UnmarshalStrict(text, &object)
	if expect.NoError(t, err); len(faults) > 0 {
		t.Fatal(faults)
	}
	return object
}

// podOf decodes a file of one workload, and the services and budgets that must select it.
func podOf(t *testing.T, file string) (pod core.PodTemplateSpec) {
	selects := func(selector map[string]string) {
		expect.Equal(t, fmt.Sprint(selector, " selects the pod"), len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels)), true)
	}
	for document := range strings.SplitSeq(read(t, file), "\n---\n") {
		var kind meta.TypeMeta
		expect.NoError(t, yaml.Unmarshal([]byte(document), &kind))
		switch kind.APIVersion + " " + kind.Kind {
		case "apps/v1 Deployment":
			spec := decode[apps.Deployment](t, document).Spec
			pod = spec.Template
			selects(spec.Selector.MatchLabels)
		case "apps/v1 StatefulSet":
			spec := decode[apps.StatefulSet](t, document).Spec
			pod = spec.Template
			selects(spec.Selector.MatchLabels)
			c := pod.Spec.Containers[0]
			expect.Equal(t, "the mounted claim", c.VolumeMounts[0].Name, spec.VolumeClaimTemplates[0].Name)
			expect.Contains(t, "the arguments", strings.Join(c.Args, " "), "--data="+c.VolumeMounts[0].MountPath+"/")
		case "policy/v1 PodDisruptionBudget":
			selects(decode[policy.PodDisruptionBudget](t, document).Spec.Selector.MatchLabels)
		case "v1 Service":
			spec := decode[core.Service](t, document).Spec
			selects(spec.Selector)
			named(t, pod.Spec.Containers[0], spec.Ports[0].TargetPort.StrVal)
		default:
			t.Fatalf("%s holds a %v", file, kind)
		}
	}
	return pod
}

// named returns the host and port behind a port's name.
func named(t *testing.T, c core.Container, name string) string {
	for _, port := range c.Ports {
		if port.Name == name {
			return fmt.Sprintf("%s:%d", c.Name, port.ContainerPort)
		}
	}
	t.Fatalf("%s has no port named %q", c.Name, name)
	return ""
}

func TestTheManifestsServeAndMeterARequest(t *testing.T) {
	m, nats := newMachine(t), natstest.Start(t)
	m.upstream("your-api:3000")
	secret := map[string]string{"nats-url": nats.URL, "nats-token": nats.Token, "clickhouse-dsn": chdbtest.DSN(t), "admin-token": "admin", "check-token": "check"}
	var kustomization struct{ Resources []string }
	expect.NoError(t, yaml.Unmarshal([]byte(read(t, "kubernetes/kustomization.yaml")), &kustomization))

	specs := map[string]core.Container{}
	for _, file := range kustomization.Resources {
		pod := podOf(t, "kubernetes/"+file).Spec
		spec := pod.Containers[0]
		specs[spec.Name] = spec
		c := &container{machine: m, name: spec.Name, mounts: map[string]string{}}
		for _, mount := range spec.VolumeMounts {
			c.mounts[mount.MountPath] = t.TempDir()
		}
		for _, v := range spec.Env {
			if v.ValueFrom != nil {
				v.Value = secret[v.ValueFrom.SecretKeyRef.Key]
			} else if strings.HasPrefix(v.Name, "WEIR_") {
				t.Errorf("%s is not from the secret", v.Name)
			}
			c.env = append(c.env, v.Name+"="+v.Value)
		}
		c.start(append(spec.Command, spec.Args...), time.Duration(*pod.TerminationGracePeriodSeconds-spec.Lifecycle.PreStop.Sleep.Seconds)*time.Second)
	}
	passes := func(name string, probe *core.Probe) {
		expect.Eventually(t, name+" passes "+probe.HTTPGet.Path, func() bool {
			status, _ := m.get(named(t, specs[name], probe.HTTPGet.Port.StrVal), probe.HTTPGet.Path, "")
			return status == http.StatusOK
		})
	}
	for name, spec := range specs {
		passes(name, spec.LivenessProbe) // before there is a policy
	}
	passes("ingest", specs["ingest"].ReadinessProbe)
	operator := &container{machine: m, env: []string{"WEIR_ADMIN_TOKEN=admin", "WEIR_API=" + named(t, specs["ingest"], "api")}}
	file, err := filepath.Abs("compose/policy.yaml")
	expect.NoError(t, err)
	operator.run("weir", "policy", "apply", file)
	operator.run("weir", "accounts", "create", "acme")
	key := operator.run("weir", "keys", "create", "acme", "-q")
	for name, spec := range specs {
		passes(name, spec.ReadinessProbe)
	}
	m.serves(key, []string{named(t, specs["enforcer"], "proxy")}, named(t, specs["query"], "api"), "admin")
}
