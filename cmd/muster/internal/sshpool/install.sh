# This is the standard input of a POSIX sh on the host. Muster then calls one function at a time, and sends nothing more until
# it has the answer, so a shell that reads ahead never takes bytes that are meant for another program.

# The empty line ends any banner that lacks a newline.
answer() { printf '\nmuster-answer %s\n' "$*"; }

last_line() { printf '%s\n' "$1" | tail -n 1; }

# check PROGRAM sets checked to what the program says of itself, or to why it does not run.
check() { checked=$(last_line "$("$1" ssh-worker --check 2>&1 </dev/null)"); }

# sees PATH
sees() { if [ -e "$1" ]; then answer yes; else answer no; fi; }

# Only a folder of this user's own will do, since what is in it gets run.
choose_folder() {
	for folder in "${XDG_CACHE_HOME:-$HOME/.cache}/muster/bin" "${TMPDIR:-/tmp}/muster-bin-$(id -u)"; do
		(umask 077 && mkdir -p "$folder") 2>/dev/null && [ ! -h "$folder" ] && [ -O "$folder" ] && can_hold_programs && return
	done
	return 1
}

# A home may be read-only, or mounted with noexec.
can_hold_programs() {
	probe=$(mktemp "$folder/part.XXXXXXXX" 2>/dev/null) || return
	chmod 700 "$probe" && [ -x "$probe" ]
	verdict=$?
	rm -f "$probe"
	return $verdict
}

# find_copy NAME IDENTITY
find_copy() {
	choose_folder || { answer unfit "neither ~/.cache nor ${TMPDIR:-/tmp} can hold a program"; return; }
	program=$folder/muster-$1
	identity=$2
	check "$program"
	if [ "$checked" = "$identity" ]; then
		touch -c "$program" 2>/dev/null
		answer ready
	else
		answer missing
	fi
}

# receive_copy SIZE. Hosts that share a home may do this at the same time.
receive_copy() {
	find "$folder" -type f \( -name 'muster-*' -mtime +30 -o -name 'part.*' -mtime +0 \) -exec rm -f {} + 2>/dev/null
	part=$(mktemp "$folder/part.XXXXXXXX") || exit
	trap 'rm -f "$part"' EXIT
	trap 'exit 1' HUP INT PIPE TERM
	answer send
	# After a failure the rest of the program would be read as commands.
	head -c "$1" >"$part" || exit
	chmod 700 "$part"
	check "$part"
	if [ "$checked" != "$identity" ]; then
		rm -f "$part"
		answer unfit "${checked#*"$part": }"
		return
	fi
	# A link replaces nothing. On NFS, replacing a good copy would end the worker that another host runs from it.
	if ! ln "$part" "$program" 2>/dev/null; then
		check "$program"
		[ "$checked" = "$identity" ] || mv -f "$part" "$program" || exit
	fi
	rm -f "$part"
	answer ready
}

# The PATH of a login without a terminal often lacks the user's own folders.
find_own() {
	program=$(PATH=$PATH:$HOME/.local/bin:$HOME/bin:$HOME/go/bin && command -v muster) || { answer missing; return; }
	check "$program"
	answer found "$checked"
}

start_worker() { exec "$program" ssh-worker; }
