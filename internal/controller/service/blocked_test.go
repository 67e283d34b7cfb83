package service

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAServiceThatWaitsForANeighbourGoesOnAtOnce(t *testing.T) {
	withController(t, 2, takes(time.Second), func(t *testing.T, f *fixture) {
		f.put("first", map[string]string{version: "1"})
		f.put("second", map[string]string{waitsFor: "first"})
		f.put("third", map[string]string{waitsFor: "nobody"})
		f.pass(time.Minute)
		require.False(t, f.ready("second"))

		f.put("first", map[string]string{version: "2"})
		f.pass(5 * time.Second)
		require.True(t, f.ready("second"))

		plans := len(f.plans["third"])
		f.addNode("node")
		f.pass(10 * time.Minute)
		require.Len(t, f.plans["third"], plans+1, "only the new Node causes a plan")
	})
}
