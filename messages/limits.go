package messages

import "time"

// Every limit that users can meet. Past one comes a refusal that names it.
const (
	// MaxJobs is the most jobs in a workflow.
	MaxJobs = 10_000_000
	// MaxSteps is the most steps in a workflow.
	MaxSteps = 100_000
	// MaxCandidates is the most candidates of a step.
	MaxCandidates = 16
	// MaxMemorySizes is the most sizes in a ladder of memory.
	MaxMemorySizes = 16
	// MinWeight and MaxWeight bound a workflow's weight.
	MinWeight, MaxWeight = 0.001, 1000
	// MaxLimits is the most limits of a step, and the most rates.
	MaxLimits = 8
	// MaxGang is the most members of a gang.
	MaxGang = 1024
	// MaxDepth is the most ancestors that a child has.
	MaxDepth = 1000
	// MaxIndexRanges is the most ranges of indexes in a request to cancel or retry jobs. It is also the most ranges that
	// such requests may cut one step into.
	MaxIndexRanges = 100_000
	// MaxRetries is the most retries of a job.
	MaxRetries = 1000
	// MaxRetryDelayDays is the longest that a job waits for a retry or after a snooze.
	MaxRetryDelayDays = 3650
	// MaxProgressNote is the most bytes kept of the note with which a job tells of its progress.
	MaxProgressNote = 120
	// MaxRestarts is how often a job starts again after losing its worker.
	MaxRestarts = 5
	// MaxUnprovenLosses is how often a job that is on its last restarts may also lose a worker on which other jobs ran.
	MaxUnprovenLosses = 15
	// MaxOutlivedWorkers is how often a job is handed back at no charge after it has had most of a worker's life.
	MaxOutlivedWorkers = 5
	// MaxParked is the most functions that wait for their children on one worker.
	MaxParked = 65_536
	// MaxParkedOfStep is how many jobs of a step may wait for their children before no more of them start.
	MaxParkedOfStep = 10_000
	// MaxJobBars is how many workers a job passes over for reasons that need not hold for the rest of its step.
	MaxJobBars = 16
	// MaxName is the most bytes in a name, key, label or submitter.
	MaxName = 256
	// MaxReason is the most bytes kept of a reason or an error.
	MaxReason = 2 << 10
	// MaxMeta is the most keys in a workflow's meta.
	MaxMeta = 64
	// MaxMetaBytes is the most bytes in those keys and their values together. They are sent with each job.
	MaxMetaBytes = 16 << 10
	// MaxStderrTail is how many bytes of a failed attempt's standard error are committed.
	MaxStderrTail = 2 << 10
	// MaxLeftovers is the most programs that are named among those which commands left running.
	MaxLeftovers = 8
	// MaxNotices is the most notices about files that are kept of one attempt, and that a workflow's status repeats.
	MaxNotices = 10
	// MaxPackedValue is the most bytes in an input, result or checkpoint once compressed.
	MaxPackedValue = 4 << 20
	// MaxValue is the most bytes in such a value before compression, and in what a step gathers.
	MaxValue = 64 << 20
	// MaxCommand is the most bytes in a command with its item filled in, and its environment.
	MaxCommand = 2 << 20
	// MaxStepOutputs is the most outputs that a step declares.
	MaxStepOutputs = 1024
	// MaxOutputs is the most outputs of all the jobs in a workflow, counting also the folders that hold them.
	MaxOutputs = 5_000_000
	// MaxPathBytes is the most bytes in the paths of one job's inputs and outputs. They share a frame with its input.
	MaxPathBytes = 20 << 20
	// MaxStagedFiles is the most files that are sent with a staged workflow, and the most inputs of one of its jobs.
	MaxStagedFiles = 1_000_000
	// MaxJobFiles is the most files that one staged job makes.
	MaxJobFiles = 200_000
	// MaxJobFileNames is the most bytes in the list of those files, where each takes about 45 beside its path. The list
	// shares a frame with the job's result.
	MaxJobFileNames = 11 << 20
	// LargeFile is the size from which placement cares which workers have a file.
	LargeFile = 1 << 20
	// MaxCachedFilesTold is the most such files that a worker names in its hello.
	MaxCachedFilesTold = 256
	// MaxFetches is the most jobs of one worker that may download their inputs at once.
	MaxFetches = 256
	// MaxFileSize is the most bytes in a staged file.
	MaxFileSize = 1 << 40
	// MaxFilePieces is the most pieces or files in one request to send or read files.
	MaxFilePieces = 4096
	// MaxPieceBytes is the most content in such a request, or in its response.
	MaxPieceBytes = 4 << 20
	// MaxItemBytes is the most bytes in a list of items.
	MaxItemBytes = 1 << 30
	// MaxRequest is the most bytes in one API request.
	MaxRequest = 64 << 20
	// MaxRequestMemory is about the most memory that one takes once decoded, where an empty step is hundreds of bytes.
	MaxRequestMemory = 256 << 20
	// MaxSubmits is the most submits in one SubmitMany.
	MaxSubmits = 512
	// MaxOutcomes is the most workflows in one WatchOutcomes.
	MaxOutcomes = 4096
	// MaxRevisions is how often the needs, timeouts and variables of one workflow can be changed.
	MaxRevisions = 1000
	// MaxSchedules is the most schedules in a cluster.
	MaxSchedules = 10_000
	// MaxScheduledBytes is the most bytes in the workflow of a schedule, with its items.
	MaxScheduledBytes = 8 << 20
	// MaxWorkerFrame is the most bytes in a frame from a worker.
	MaxWorkerFrame = 16 << 20
	// MaxLeaderFrame is the most bytes in a frame from the leader.
	MaxLeaderFrame = MaxValue + 32<<20
	// MaxSlots is the most jobs that a worker runs at once.
	MaxSlots = 65_536
	// ProgramIdleTime is how long a resident program waits for another job before it is ended.
	ProgramIdleTime = time.Minute
	// IdleProgramsPerCore bounds the resident programs that a worker keeps while they have no job. It keeps twice as many
	// as have had jobs at once, if that is more.
	IdleProgramsPerCore = 4
)
