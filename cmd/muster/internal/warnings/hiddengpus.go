package warnings

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

// HiddenGPUs tells of a private run that hides the machine's GPUs from a program that could use them. It stands outside the
// table because only the run's worker knows the GPUs, and it calls countGPUs only if all else is ready for a warning.
//
// Nobody can tell whether a script would use a GPU, and one that finds none mostly goes on, slowly, without a word. So the
// rule is silent only for everyday tools, and for a workflow whose author has said anything about GPUs, be it "none".
func HiddenGPUs(steps []*messages.Step, countGPUs func() int) string {
	if slices.ContainsFunc(steps, decidesOnGPUs) || !slices.ContainsFunc(steps, mayUseGPU) {
		return ""
	}
	count := countGPUs()
	if count == 0 {
		return ""
	}
	gpus := "GPU"
	if count > 1 {
		gpus = fmt.Sprint(count, " GPUs")
	}
	return fmt.Sprintf("jobs that ask for no GPU get an empty %s, which hides the %s here; add --gpus 1 (gpus: 1), or --gpus 0 if they need none",
		visibleDevices, gpus)
}

func decidesOnGPUs(step *messages.Step) bool {
	_, chosen := stepVariable(step, visibleDevices)
	stated := func(needs *messages.Needs) bool { return needs != nil && needs.Gpus != nil }
	return chosen || slices.ContainsFunc(allNeeds(step), stated) || slices.ContainsFunc(commandTexts(step), ownGPUChoice.MatchString)
}

var (
	gpuMention = regexp.MustCompile(`\b(CUDA|NVIDIA)_`)
	// inertText is what holds no command in a script: quoted text with no substitution, comments, placeholders and
	// variables in braces, arithmetic, and the joining of descriptors.
	inertText    = regexp.MustCompile(`\\(?s:.)|'[^']*'|"(?:[^"$` + "`" + `\\]|\\.|\$[^("])*"|(?m:(?:^|\s)#.*)|\{[^\s{}]*\}|\(\([^()]*\)\)|[<>]&|&>`)
	commandStart = regexp.MustCompile("[|;&(\n`]")
	assignment   = regexp.MustCompile(`^\w+=`)
)

func mayUseGPU(step *messages.Step) bool {
	if slices.ContainsFunc(commandTexts(step), gpuMention.MatchString) {
		return true
	}
	return slices.ContainsFunc(variantsOf(step), func(c *messages.Candidate) bool {
		return wordsMayUseGPU(c.Run) || scriptMayUseGPU(c.Shell+c.Bash)
	})
}

func scriptMayUseGPU(script string) bool {
	outline := inertText.ReplaceAllStringFunc(script, func(text string) string {
		if strings.HasPrefix(strings.TrimSpace(text), "#") || text == "\\\n" {
			return ""
		}
		return "_"
	})
	for _, command := range commandStart.Split(outline, -1) {
		if wordsMayUseGPU(strings.Fields(strings.ReplaceAll(command, ")", ""))) {
			return true
		}
	}
	return false
}

func wordsMayUseGPU(words []string) bool {
	for i, word := range words {
		program := path.Base(word)
		switch {
		case assignment.MatchString(word), slices.Contains(commandPrefixes, program):
		case (program == "sh" || program == "bash") && i+2 < len(words) && words[i+1] == "-c":
			return scriptMayUseGPU(words[i+2])
		default:
			return !slices.Contains(everydayTools, program)
		}
	}
	return false
}

// commandPrefixes are the words that another command follows.
var commandPrefixes = strings.Fields(`! { do elif else env exec if nice nohup then time until while`)

// everydayTools never use a GPU, and do not as a rule start programs that do.
var everydayTools = strings.Fields(`
	: [ [[ } break case cd continue done esac exit export fi for local read return set shift test trap unset wait
	awk base64 basename bc cat chmod chown cksum cmp comm cp cut date dd df diff dirname du echo egrep expr false fgrep file find
	fold gawk grep head hostname id join jq kill ln ls md5sum mkdir mktemp mv nl nproc od paste printenv printf pwd readlink
	realpath rev rg rm rmdir sed seq sha1sum sha256sum sha512sum shuf sleep sort split stat tac tail tee touch tr true uname uniq
	wc whoami yes
	7z bgzip brotli bunzip2 bzcat bzip2 gunzip gzip lz4 pigz tar unxz unzip xz xzcat zcat zgrep zip zstd
	aws curl dig git openssl ping rclone rsync scp ssh wget
	cc clang g++ gcc go gofmt
	convert cwebp exiftool flac gs lame magick mogrify optipng pandoc pdftotext sox sqlite3
	bcftools bedtools blastn blastp bowtie2 bwa cutadapt fastp fastqc hisat2 minimap2 multiqc salmon samtools seqkit seqtk tabix`)
