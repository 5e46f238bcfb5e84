package chdb

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
	"github.com/gofrs/flock"
)

// childVariable holds the library's path in the child's environment, and is what makes a process the child.
const childVariable = "WEIR_CHDB_CHILD"

// Any executable that imports this package, a test binary included, can be the child: it never reaches main.
func init() {
	library := os.Getenv(childVariable)
	if library == "" {
		return
	}
	if err := serve(library, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve runs clickhouse-local until the terminal on its standard input closes.
func serve(library string, args []string) error {
	// A service manager signals every process at once, and the writer still has to drain into this one.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	syscall.Umask(0o077)
	// A crash must not also fill the disk with the engine's memory.
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}

	// The child of a killed parent may still be closing the same files.
	lock := flock.New("engine.lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("load %s: %w", library, err)
	}
	var (
		run     func(argc int32, argv **byte) uintptr
		failure func(result uintptr) string
	)
	purego.RegisterLibFunc(&run, handle, "chdb_query_cmdline")
	purego.RegisterLibFunc(&failure, handle, "chdb_result_error")

	argv, err := syscall.SlicePtrFromStrings(append([]string{"clickhouse"}, args...))
	if err != nil {
		return err
	}
	result := run(int32(len(argv)-1), &argv[0])
	runtime.KeepAlive(argv)
	if result != 0 {
		if text := failure(result); text != "" {
			return errors.New(text)
		}
	}
	return nil
}
