// A client-go informer at its best, measured as the other contenders are. ../README.md has the protocol.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

type job struct {
	Kubeconfig string
	Type       struct{ APIVersion, Resource string }
	Namespaces []string
	Trim       string
	Updates    bool
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func cpuSeconds() float64 {
	var used syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9
}

func peakBytes() int {
	line := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))
	return must(strconv.Atoi(string(line[1]))) * 1024
}

func retainedBytes() int64 {
	var stats runtime.MemStats
	// The second collection empties the pools of buffers.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

var transforms = map[string]cache.TransformFunc{
	"drop": func(object any) (any, error) {
		must(meta.Accessor(object)).SetManagedFields(nil)
		return object, nil
	},
	"select": func(object any) (any, error) {
		pod := object.(*corev1.Pod)
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
				Labels: pod.Labels, OwnerReferences: pod.OwnerReferences,
			},
			Spec:   corev1.PodSpec{NodeName: pod.Spec.NodeName},
			Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIP: pod.Status.PodIP},
		}, nil
	},
}

// Makes informers that are typed and speak protobuf for a built-in kind, and are otherwise dynamic.
func informersOf(config *rest.Config, resource schema.GroupVersionResource) func(string) cache.SharedIndexInformer {
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = "application/vnd.kubernetes.protobuf"
	typed, untyped := kubernetes.NewForConfigOrDie(protobuf), dynamic.NewForConfigOrDie(config)
	return func(namespace string) cache.SharedIndexInformer {
		factory := informers.NewSharedInformerFactoryWithOptions(typed, 0, informers.WithNamespace(namespace))
		if builtIn, err := factory.ForResource(resource); err == nil {
			return builtIn.Informer()
		}
		return dynamicinformer.NewFilteredDynamicInformer(untyped, resource, namespace, 0, nil, nil).Informer()
	}
}

func main() {
	given := job{Namespaces: []string{metav1.NamespaceAll}}
	must(0, json.Unmarshal([]byte(os.Getenv("JOB")), &given))
	config := must(clientcmd.BuildConfigFromFlags("", given.Kubeconfig))
	config.QPS = -1
	resource := must(schema.ParseGroupVersion(given.Type.APIVersion)).WithResource(given.Type.Resource)
	informerIn := informersOf(config, resource)
	deleted := make(chan any, 1)

	heapBefore := retainedBytes()
	began, cpuBefore := time.Now(), cpuSeconds()
	var stores []cache.Store
	var handlers []cache.ResourceEventHandlerRegistration
	for _, namespace := range given.Namespaces {
		informer := informerIn(namespace)
		must(0, informer.SetTransform(transforms[given.Trim]))
		handler := cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) { deleted <- object }}
		handlers = append(handlers, must(informer.AddEventHandler(handler)))
		stores = append(stores, informer.GetStore())
		go informer.Run(nil)
	}
	for _, handler := range handlers {
		<-handler.HasSyncedChecker().Done()
	}
	if given.Updates {
		control := kubernetes.NewForConfigOrDie(config).RESTClient()
		began, cpuBefore = time.Now(), cpuSeconds()
		must(control.Post().AbsPath("/updates").DoRaw(context.Background()))
		<-deleted
	}
	cost := map[string]any{"seconds": time.Since(began).Seconds(), "cpuSeconds": cpuSeconds() - cpuBefore}
	cost["peakBytes"] = peakBytes()
	cost["retainedBytes"] = retainedBytes() - heapBefore
	objects := 0
	for _, store := range stores {
		objects += len(store.ListKeys())
	}
	cost["objects"] = objects
	must(0, json.NewEncoder(os.Stdout).Encode(cost))
}
