// Package habits understands what people type because GNU parallel or xargs taught them to.
package habits

import (
	"slices"
	"strings"
)

// foreignFlags says what to do here in place of each flag of GNU parallel's, xargs's or a scheduler's that Muster lacks.
var foreignFlags = []struct{ spellings, advice string }{
	// Items.
	{"-a --arg-file", "end the command with :::: FILE"},
	{"-C --colsep", "use --csv FILE, with --no-header if its first row is data; the columns are {1}, {2} and so on"},
	{"--header --skip-first-line", "use --csv FILE, whose header names the placeholders"},
	{"-d --delimiter", `items end at a newline, or with -0 at a NUL byte; pass them through tr, as in: tr , '\n'`},
	{"--link --xapply", "write :::+ or ::::+ before a list to pair it with the one before"},
	{"-I -i --replace", "leave it out, and write {} where the item goes"},
	{"--max-args -N --max-replace-args -L -l --max-lines", "use -n N to give each job N items"},
	{"-X -m --xargs -s --max-chars", "use -n N to give each job N items"},
	{"-r --no-run-if-empty", "leave it out, since no job runs when there are no items"},
	{"--shuf", "pass the items through shuf, and end the command with :::: -"},
	{"--trim -E -e --eof --filter", "edit the items first, as with sed or grep, and end the command with :::: -"},
	{"--arg-sep --arg-file-sep", "lists always start with ::: or ::::"},
	{"--pipe --spreadstdin --pipe-part --pipepart --block --block-size --recstart --recend --round-robin --round --cat --fifo --tee",
		"jobs cannot share standard input; cut it into files with split, and give those as items"},

	// The command.
	{"-q --quote", "leave it out, since no shell reads the command unless you give --bash or --shell"},
	{"--plus --rpl", "the placeholders are {}, {.}, {/}, {//}, {/.} and {#}; for more, use --bash, as in: 'f={}; echo \"${f%%.*}\"'"},
	{"--process-slot-var", "each job has its slot's number in MUSTER_SLOT"},
	{"--wd --workdir --work-dir", "use --cwd DIR"},
	{"--dryrun", "use --dry-run"},
	{"-t --verbose -v -p --interactive", "use --dry-run to see the commands first, or --tag to see which item wrote a line"},
	{"--tty --open-tty", "jobs have no terminal, so give the program its answers as flags or in a file"},
	{"-o", "use --output PATH to name a file that each job makes; unlike with xargs -o, jobs have no terminal"},

	// How many at once, and where.
	{"-P --max-procs", "use -j N"},
	{"--delay --ssh-delay --sshdelay", "use --rate KEY=1/DURATION to space the starts, as in --rate api=1/2s"},
	{"--memfree --memsuspend", "use --memory SIZE to say what each job needs"},
	{"--load --noswap", "use -j N or --cpus N; a cluster skips loaded workers by itself"},
	{"--nice", "put nice before muster run, or before the command"},
	{"-S --sshlogin --ssh", "use muster run --ssh HOST,... with --stage, or give a cluster workers with muster pool ssh"},
	{"--sshloginfile --slf", `use muster run --ssh "$(paste -sd, FILE)" with --stage`},
	{"--filter-hosts", "leave it out, since --ssh goes on without the hosts that are down"},
	{"--onall --nonall", "use ssh in the command, with the hosts as items, as in: muster run --tag ssh {} uptime ::: lab1 lab2"},
	{"--transfer --transferfile --tf --return --trc --cleanup --basefile --bf",
		"use --stage, which sends the files that the command names and --input declares, and brings back those of --output"},
	{"--bg --semaphore --sem --fg --wait", "use muster submit, and later muster wait"},

	// Failures.
	{"--halt --halt-on-error", "use --max-fails N or N%, which lets running jobs finish as soon,fail=N does"},
	{"--joblog --jl", "use --dir DIR, and afterwards: muster jobs last --dir DIR --csv"},
	{"--resume-failed --retry-failed", "use --dir DIR with --resume, which also runs the failed jobs again"},
	{"--term-seq --termseq", "use --kill-after DURATION for the time from TERM to KILL"},

	// Slurm's and Snakemake's.
	{"-c --cpus-per-task --threads", "use --cpus N, which a job finds in MUSTER_CPUS"},
	{"--cores --ntasks", "use -j N for independent jobs, or --gang N for processes that work together"},
	{"--mem --mem-per-cpu", "use --memory SIZE to say what each job needs"},
	{"--gres --gpus-per-task", "use --gpus N"},
	{"--time", "use --timeout DURATION, as in 1h30m"},
	{"--partition --constraint", "use --where KEY=VALUE, with muster worker --label KEY=VALUE"},
	{"--dependency", "use --after WORKFLOW"},
	{"--job-name", "use --name NAME"},
	{"--error", "leave it out, since stderr is printed; with --dir DIR or on a cluster, muster logs has it later"},
	{"-R --forcerun -F --forceall --force -B --always-make", "use --rerun STEP; the steps behind it run if its outputs come out different"},
	{"--rerun-incomplete --ri --keep-going", "leave it out, since that is what happens anyway"},
	{"--reason --summary", "use --explain to see what would run, and why"},
	{"--inputs --outputs --out --target", "use --input PATH and --output PATH, once for each path"},
	{"--wrap", "use --bash, with the command in one pair of quotes"},

	// Output.
	{"--results --res --files --output-as-files", "use --dir DIR, and afterwards: muster logs last --dir DIR --index N"},
	{"-u --ungroup --lb --linebuffer --line-buffered --linebuffered --latest-line --ll", "use --line-buffer with muster run"},
	{"--group", "leave it out, since each job's output is printed whole"},
	{"--keeporder", "use -k"},
	{"--tagstring --tag-string --ctag --ctagstring", "use --tag, which starts each line with the item"},
	{"--bar --progress --eta", "leave it out, since a bar with the time left is shown whenever stderr is a terminal"},
	{"--tmpdir --compress", "output is kept under TMPDIR, or in --dir DIR"},
	{"--tmux --tmuxpane", "use --dashboard to watch the jobs"},
	{"--will-cite --no-notice --citation --bibtex --gnu --plain -x --exit", "leave it out"},
}

// Advice says what to do in place of another tool's flag, given with its dashes. For any other it is empty.
func Advice(flag string) string {
	for _, foreign := range foreignFlags {
		if slices.Contains(strings.Fields(foreign.spellings), flag) {
			return foreign.advice
		}
	}
	return ""
}
