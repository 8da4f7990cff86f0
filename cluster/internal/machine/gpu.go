package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// gpuTimeout allows for a driver that must first wake several cards.
const gpuTimeout = 20 * time.Second

// gpu is a card, or one MIG instance of a card.
type gpu struct {
	index, uuid string // the card's
	instance    string // the instance's UUID
	model       string
}

// detectGPUs may return some GPUs with an error, since nvidia-smi lists the healthy cards before it fails on a lost one.
func detectGPUs(ctx context.Context, timeout time.Duration) ([]string, error) {
	visible, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if restricted && (visible == "" || visible == "-1") {
		return nil, nil
	}
	tool, err := exec.LookPath("nvidia-smi")
	if err != nil {
		return nil, nil
	}
	listing, err := runListing(ctx, tool, timeout)
	gpus := parseListing(listing)
	if restricted {
		err = errors.Join(err, checkOrder(gpus, visible))
		gpus = selectVisible(gpus, visible)
	}
	var ids []string
	for _, g := range gpus {
		if g.instance != "" {
			ids = append(ids, g.instance)
		} else {
			ids = append(ids, g.index)
		}
	}
	return ids, err
}

// checkOrder returns an error if the indexes in CUDA_VISIBLE_DEVICES are ambiguous. By default CUDA numbers cards
// fastest first, whereas jobs are told to number them as nvidia-smi does, and with cards of different models the two
// orders may differ.
func checkOrder(gpus []gpu, visible string) error {
	unlike := slices.ContainsFunc(gpus, func(g gpu) bool { return g.model != gpus[0].model })
	byIndex := !strings.Contains(visible, "-")
	if !unlike || !byIndex || os.Getenv("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" {
		return nil
	}
	return fmt.Errorf("CUDA_VISIBLE_DEVICES=%.40s is read as nvidia-smi counts, and CUDA may count these unlike cards otherwise; "+
		"set CUDA_DEVICE_ORDER=PCI_BUS_ID if that is meant, or give UUIDs", visible)
}

func runListing(ctx context.Context, tool string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		output []byte
		err    error
	}
	// A wedged driver can make the tool unkillable, so its end is not waited for.
	results := make(chan result, 1)
	go func() {
		cmd := exec.CommandContext(ctx, tool, "-L")
		cmd.WaitDelay = time.Second
		output, err := cmd.CombinedOutput()
		results <- result{output, err}
	}()
	select {
	case r := <-results:
		if r.err == nil {
			return string(r.output), nil
		}
		if ctx.Err() == nil {
			return string(r.output), fmt.Errorf("nvidia-smi failed (%w): %.300s", r.err, strings.TrimSpace(string(r.output)))
		}
	case <-ctx.Done():
	}
	return "", fmt.Errorf("nvidia-smi did not answer within %s", timeout)
}

// parseListing reads the lines below. A card that is split into instances can be used only through them.
//
//	GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6-…)
//	  MIG 3g.20gb     Device  0: (UUID: MIG-c6d4f1ef-…)
func parseListing(listing string) []gpu {
	var gpus []gpu
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		if len(words) < 4 || words[len(words)-2] != "(UUID:" {
			continue
		}
		uuid := strings.TrimSuffix(words[len(words)-1], ")")
		last := len(gpus) - 1
		switch {
		case words[0] == "GPU":
			gpus = append(gpus, gpu{index: strings.TrimSuffix(words[1], ":"), uuid: uuid, model: strings.Join(words[2:len(words)-2], " ")})
		case words[0] != "MIG" || last < 0:
		case gpus[last].instance == "":
			gpus[last].instance = uuid
		default:
			gpus = append(gpus, gpu{index: gpus[last].index, uuid: gpus[last].uuid, model: gpus[last].model, instance: uuid})
		}
	}
	return gpus
}

// selectVisible reads CUDA_VISIBLE_DEVICES as CUDA does: indexes or the beginnings of UUIDs, up to the first entry that
// names no device.
func selectVisible(gpus []gpu, visible string) []gpu {
	var selected []gpu
	for entry := range strings.SplitSeq(visible, ",") {
		entry = strings.TrimSpace(entry)
		i := slices.IndexFunc(gpus, func(g gpu) bool {
			return entry == g.index || len(entry) > len("GPU-") && (strings.HasPrefix(g.uuid, entry) || strings.HasPrefix(g.instance, entry))
		})
		if i < 0 {
			break
		}
		g := gpus[i]
		if entry != g.index {
			// Keep a UUID as a UUID, since it names the same card however a job numbers them.
			g.index = g.uuid
		}
		if !slices.ContainsFunc(selected, func(s gpu) bool { return s.uuid == g.uuid && s.instance == g.instance }) {
			selected = append(selected, g)
		}
	}
	return selected
}
