package jobfiles_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOutputMayNotTakeThePlaceOfWhatItsJobNeeds(t *testing.T) {
	item := func(value string) string { return fmt.Sprintf(` each {sources {values: %q}}`, value) }
	row := func(sample, file string) string {
		return fmt.Sprintf(` each {sources {columns: ["sample", "file"] values: [%q, %q]}}`, sample, file)
	}
	output := func(path string) string { return fmt.Sprintf(` outputs {path: %q}`, path) }
	for step, want := range map[string]string{
		output("./a") + ` inputs: "/p/a"`:               `the output "./a" is the input "/p/a"`,
		output("data/") + ` inputs: "data/raw/"`:        `the output "data/" holds the input "data/raw/"`,
		output("data/") + ` inputs: "data/**/*.csv"`:    `holds the input "data/**/*.csv"`,
		output("all.txt") + ` inputs: "*.txt"`:          `is one of the inputs "*.txt"`,
		output(".done") + ` inputs: "*"`:                "",
		output("data/x") + ` inputs: "data/"`:           "",
		output("data") + ` inputs: "database"`:          "",
		output("a") + output("x/../a/"):                 `has the output "x/../a/" twice`,
		output("a/b") + output("a/"):                    `the output "a/" holds the output "a/b"`,
		output("./"):                                    "is or holds the working directory",
		output("../"):                                   "is or holds the working directory",
		output("/p"):                                    "is or holds the working directory",
		output("/dev/null"):                             "is a device",
		output("/dev/shm/x"):                            "",
		output("~/x"):                                   "write the path in full",
		output(".muster/x"):                             "where Muster keeps its records",
		output("{}") + item("a.txt"):                    `is the item's own file "a.txt"`,
		output("{.}.mp3") + item("a.mp3"):               `is the item's own file "a.mp3"`,
		output("{//}/") + item("in/a"):                  `holds the item's own file "in/a"`,
		output("{sample}.txt") + row("a", "a.txt"):      `is the item's own file "a.txt"`,
		output("{sample}/") + row("a", "a/reads"):       `holds the item's own file "a/reads"`,
		output("{sample}/") + row("a", "in/a"):          "",
		output("{}/") + ` each {sources {range {}}}`:    "",
		output("out/{sample}/") + row("", "f"):          `in the output "out/{sample}/", {sample} is empty`,
		output("out/{/.}.x") + item(".rc"):              "{/.} is empty",
		output("out/{sample}/") + row(".", "f"):         `{sample} comes from the value "."`,
		output("{sample}/x") + row("..", "f"):           `{sample} comes from the value ".."`,
		output("out/{sample}.x") + row("../a", "f"):     `{sample} is "../a", which has ..`,
		output("{.}.mp3") + item("a/../../b.wav"):       "which has ..",
		output("{.}.mp3") + item("../music/a.wav"):      "",
		output("out/{/.}.mp3") + item("../music/a.wav"): "",
		output("{//}/{/.}.mp3") + item("a..b.wav"):      "",
	} {
		job := lastJob(t, `run: "tool" cwd: "/p" `+step)
		err := job.Check(job.Outputs())
		if want == "" {
			assert.NoError(t, err, step)
		} else {
			assert.ErrorContains(t, err, want, step)
		}
	}
}
