package actors_test

import (
	"testing"

	"github.com/muster/muster/actors/testdata/seeds"
)

func TestMain(m *testing.M) {
	seeds.CollectLess()
	m.Run()
}
