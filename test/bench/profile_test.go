package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var profileDir = flag.String("profile", "", "a folder for profiles of Hawser's CPU and heap in each work")

// profile runs work, and with -profile saves Hawser's CPU profiles of that time and its heap at the end.
// The server takes a CPU profile only for a stated time, so there is a file for every two seconds. go tool pprof merges them.
func (s *testEnv) profile(name string, work func()) {
	s.t.Helper()
	if *profileDir == "" || s.controller.Options.InCluster {
		work()
		return
	}
	require.NoError(s.t, os.MkdirAll(*profileDir, 0o750))
	save := func(file, profile string) error {
		return os.WriteFile(filepath.Join(*profileDir, file), []byte(profile), 0o600)
	}
	done := make(chan struct{})
	var profiling errgroup.Group
	profiling.Go(func() error {
		for i := 0; ; i++ {
			// A work may restart the controller, which then cannot answer for a while.
			if profile, err := s.controller.Get(s.t.Context(), "/debug/pprof/profile?seconds=2"); err == nil {
				if err := save(fmt.Sprintf("%s.%03d.cpu", name, i), profile); err != nil {
					return err
				}
			}
			select {
			case <-done:
				return nil
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	func() {
		defer close(done)
		work()
	}()
	require.NoError(s.t, profiling.Wait())
	if s.controller.Err() == nil {
		heap, err := s.controller.Get(s.t.Context(), "/debug/pprof/heap")
		require.NoError(s.t, err)
		require.NoError(s.t, save(name+".heap", heap))
	}
}
