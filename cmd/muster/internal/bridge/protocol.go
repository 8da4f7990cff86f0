package bridge

// greeting is the first line of the output. It lists the versions of the protocol that this release speaks, and the request
// "open" names one of them. A change that an older package would misread needs a new version.
const (
	greeting = "muster bridge 1\n"
	protocol = 1
)

// request is the header of a frame from the client. Each but "values" gets one event "reply" or "error" with its id.
type request struct {
	ID int64  `json:"id"`
	Op string `json:"op"`

	// These are for "open", which comes first.
	Protocol   int    `json:"protocol"`
	Dir        string `json:"dir"`
	Token      string `json:"token"`
	MaxWorkers int    `json:"max_workers"`

	// Flags are those of `muster submit`, for "check" and "map". The values of "submit" are its whole command line.
	Flags []string `json:"flags"`
	// Cwd is where the relative paths of "submit" start.
	Cwd string `json:"cwd"`

	// These are for "map", whose values are its items.
	Command []string `json:"command"`
	Group   string   `json:"group"`
	Files   []file   `json:"files"`
	// Spilled is the places, from 0 and rising, of the items that are the paths of files which only their own jobs read.
	Spilled []int `json:"spilled"`
	// Fingerprint is stored with a workflow that has a key, and "find" gives it back.
	Fingerprint string `json:"fingerprint"`

	// Key is for "find", and Workflow for "rows".
	Key      string `json:"key"`
	Workflow string `json:"workflow"`

	// These are for "cancel" and "state". Work is the id of a "map" or a "submit", and Place that of one item of a map.
	Work        int64  `json:"work"`
	Place       *int   `json:"place"`
	OnlyWaiting bool   `json:"only_waiting"`
	Reason      string `json:"reason"`

	// values begins with those of the frames "values" that came since the last other request.
	values []string
}

// file is one staged file of a map.
type file struct {
	Path string `json:"path"`
	Hash string `json:"hash"`
	Size int64  `json:"size"`
	// Local names its content in the scratch folder, unless that was sent a short while ago. The bridge removes it.
	Local string `json:"local"`
}

// event is the header of a frame to the client. Its ID is that of the request which it is about.
//
//	reply    the request is done; "map" and "submit" then have the events below, up to "end"
//	error    the request has failed, and Invalid says that the user must change it
//	results  values are the results of the items in Runs
//	stored   the result of the item at Place is in the scratch file Local, which the client removes
//	failure  the item at Place has no result; a value is what its program answered
//	end      the workflow has ended, or its State is empty and Message says why it cannot be followed
//	notice   Message is for the user
//	rows     values are the next cells of a table, whose titles come first
type event struct {
	ID    int64  `json:"id"`
	Event string `json:"event"`

	Message  string `json:"message,omitzero"`
	Invalid  bool   `json:"invalid,omitzero"`
	State    string `json:"state,omitzero"`
	Workflow int64  `json:"workflow,omitzero"`
	// Runs is pairs of a first place and a count.
	Runs        []int  `json:"runs,omitzero"`
	Place       *int   `json:"place,omitzero"`
	Local       string `json:"local,omitzero"`
	Outcome     string `json:"outcome,omitzero"`
	Worker      string `json:"worker,omitzero"`
	Stderr      string `json:"stderr,omitzero"`
	Fingerprint string `json:"fingerprint,omitzero"`
	Cores       int64  `json:"cores,omitzero"`
	// These answer "rows": how many columns there are, and how many come before and after those of what the jobs printed.
	Columns int `json:"columns,omitzero"`
	Before  int `json:"before,omitzero"`
	After   int `json:"after,omitzero"`
	// These answer "open".
	Scratch   string `json:"scratch,omitzero"`
	Private   bool   `json:"private,omitzero"`
	Temporary bool   `json:"temporary,omitzero"`
}
