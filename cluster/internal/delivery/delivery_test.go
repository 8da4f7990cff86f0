//go:build unix

package delivery_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/delivery"
	"github.com/muster/muster/cluster/internal/jobio/jobiotest"
	"github.com/muster/muster/messages"
)

// ended is a cluster with a staged workflow of one job, which has ended.
type ended struct {
	step     *messages.Step
	job      *messages.Job
	contents map[string]string

	mu sync.Mutex
	// served counts the bytes that were read. If cutAt is not zero, no read gives anything from that offset on.
	served, cutAt int64
	reads         int
}

var errCut = errors.New("cut")

func making(declared ...string) *ended {
	return &ended{
		step: &messages.Step{Name: "make", Shell: "true", Cwd: ".", Outputs: jobiotest.Outputs(declared...)},
		job:  &messages.Job{Step: "make", Index: 1, State: messages.State_STATE_SUCCEEDED}, contents: map[string]string{},
	}
}

func (e *ended) with(path, content string) *ended {
	hash := sha256.Sum256([]byte(content))
	e.contents[string(hash[:])] = content
	return e.withRow(&messages.StagedFile{Path: path, Hash: hash[:], Size: int64(len(content)), Executable: strings.HasSuffix(path, ".sh")})
}

func (e *ended) withRow(file *messages.StagedFile) *ended {
	e.job.Outputs = append(e.job.Outputs, file)
	return e
}

func (e *ended) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	switch request := request.(type) {
	case *messages.GetWorkflowRequest:
		spec := &messages.Workflow{Stage: true, Steps: []*messages.Step{e.step}}
		return receive(&messages.GetWorkflowResponse{Status: &messages.WorkflowStatus{Id: 1, Name: "w"}, Spec: spec})
	case *messages.ListJobsRequest:
		return receive(&messages.ListJobsResponse{Jobs: []*messages.Job{e.job}})
	case *messages.ReadFilesRequest:
		response, err := e.read(request)
		if err != nil {
			return err
		}
		return receive(response)
	}
	return errors.ErrUnsupported
}

func (e *ended) read(request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reads++
	response := &messages.ReadFilesResponse{}
	room := int64(request.MaxBytes)
	for i, file := range request.Files {
		content, isStored := e.contents[string(file.Hash)]
		switch {
		case !isStored && i == 0:
			return nil, messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the file is lost")
		case !isStored || room == 0:
			return response, nil
		case e.cutAt > 0 && file.Offset >= e.cutAt:
			return nil, errCut
		}
		data := content[file.Offset:min(int64(len(content)), file.Offset+room)]
		room -= int64(len(data))
		e.served += int64(len(data))
		response.Pieces = append(response.Pieces, &messages.FilePiece{Hash: file.Hash, Size: int64(len(content)), Offset: file.Offset, Data: []byte(data)})
	}
	return response, nil
}

func fetch(p *jobiotest.Project, from *ended) (notices []string, err error) {
	outputs := delivery.Delivery{Client: from, Folder: p.Dir, Notice: func(notice string) { notices = append(notices, notice) }}
	err = outputs.Fetch(p.Context(), 1, "")
	return notices, err
}

func fetchQuietly(p *jobiotest.Project, from *ended) {
	p.Helper()
	notices, err := fetch(p, from)
	require.NoError(p, err)
	require.Empty(p, notices)
}

func TestAFolderComesBackWholeAndOnlyWhatIsNewIsDownloaded(t *testing.T) {
	p := jobiotest.NewProject(t)
	folder := func() *ended {
		return making("out/a/").with("out/a/run.sh", "same").with("out/a/sub/twin", "same").with("out/a/void", "").
			withRow(&messages.StagedFile{Path: "out/a/empty/"}).withRow(&messages.StagedFile{Path: "out/a/link", Link: "sub/twin"})
	}
	fetchQuietly(p, folder().with("out/a/old", "old"))
	require.Equal(t, "same", p.Read("out/a/link"))
	require.DirExists(t, p.Path("out/a/empty"))
	for name, executable := range map[string]bool{"out/a/run.sh": true, "out/a/sub/twin": false} {
		info, err := os.Stat(p.Path(name))
		require.NoError(t, err)
		require.Equal(t, executable, info.Mode()&0o100 != 0, name)
	}

	next := folder().with("out/a/new", "newer")
	fetchQuietly(p, next)
	fetchQuietly(p, next)
	require.EqualValues(t, len("newer"), next.served)
	require.NoFileExists(t, p.Path("out/a/old"))
	require.NoDirExists(t, p.Path(".muster/incoming"))
}

func TestADeliveryMovesAsideOnlyWhatIsNotMustersOwn(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("out/a", "mine")
	notices, err := fetch(p, making("out/a").with("out/a", "first"))
	require.NoError(t, err)
	require.Equal(t, []string{"moved out/a to out/a.aside-1, since Muster did not make it"}, notices)
	fetchQuietly(p, making("out/a").with("out/a", "second"))

	job, err := p.Examine()
	require.NoError(t, err)
	require.Equal(t, "its outputs are from a staged run", job.Why())

	p.Write("out/a", "edited")
	notices, err = fetch(p, making("out/a").with("out/a", "third"))
	require.NoError(t, err)
	require.Len(t, notices, 1)
	require.Equal(t, []string{"third", "mine", "edited"}, []string{p.Read("out/a"), p.Read("out/a.aside-1"), p.Read("out/a.aside-2")})
}

func TestAFailureRemovesOnlyAnUnchangedOutputThatIsOlder(t *testing.T) {
	p := jobiotest.NewProject(t)
	failedAt := func(when time.Time) *ended {
		e := making("a", "b")
		e.job.State = messages.State_STATE_FAILED
		e.job.Attempts = []*messages.Attempt{{EndedUnixNano: when.UnixNano()}}
		return e
	}
	fetchQuietly(p, making("a", "b").with("a", "1").with("b", "2"))
	p.Write("b", "edited")
	fetchQuietly(p, failedAt(time.Now().Add(-time.Hour)))
	require.FileExists(t, p.Path("a"))
	fetchQuietly(p, failedAt(time.Now()))
	require.NoFileExists(t, p.Path("a"))
	require.Equal(t, "edited", p.Read("b"))
}

func TestAnOutputOutlastsTheFileOfItsItem(t *testing.T) {
	p := jobiotest.NewProject(t)
	ofItem := func() *ended {
		e := making("a")
		e.job.Params = []*messages.Param{{Value: "in"}}
		return e
	}
	fetchQuietly(p, ofItem().with("a", "precious"))
	require.NoError(t, os.Remove(p.Path("in")))
	failed := ofItem()
	failed.job.State = messages.State_STATE_FAILED
	failed.job.Attempts = []*messages.Attempt{{EndedUnixNano: time.Now().UnixNano()}}
	fetchQuietly(p, failed)
	require.FileExists(t, p.Path("a"))

	notices, err := fetch(p, ofItem().with("a", "0"))
	require.NoError(t, err)
	require.Equal(t, []string{"moved a to a.aside-1, since it may be all that is left of in"}, notices)
}

func TestNoNameFromAWorkerLeadsOutOfItsOutput(t *testing.T) {
	link := &messages.StagedFile{Path: "d/link", Link: "../.."}
	for _, from := range []*ended{
		making("d/").with("../escaped", "x"), making("d/").with("d/../../escaped", "x"), making("d/").with("in", "x"),
		making("d/").with(".muster/outputs/x", "x"), making("d/").withRow(link).with("d/link/escaped", "x"),
		making("d/").with("d/link/escaped", "x").withRow(link), making("d").with("d/x", "x"),
		making("d/").withRow(&messages.StagedFile{Path: "d", Link: ".."}), making("d").withRow(&messages.StagedFile{Path: "d", Hash: []byte{1}}),
	} {
		p := jobiotest.NewProject(t)
		_, err := fetch(p, from)
		require.ErrorContains(t, err, "no part of what the job declared", "%v", from.job)
		require.NoFileExists(t, p.Path("../escaped"))
		require.NoDirExists(t, p.Path("d"))
		require.Equal(t, "one", p.Read("in"))
	}
}

func TestALinkThatIsThereIsFollowedOnlyWithinTheFolder(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("../outside/kept", "kept")
	p.Write("real/other", "")
	p.Write(".muster/other", "")
	for link, text := range map[string]string{"away": "../outside", "state": ".muster", "near": p.Path("real"), "last": "../outside/kept"} {
		require.NoError(t, os.Symlink(text, p.Path(link)))
	}
	_, err := fetch(p, making("away/x", "state/x", "near/x", "last").with("away/x", "1").with("state/x", "2").with("near/x", "3").with("last", "4"))
	require.ErrorContains(t, err, "away is a link")
	require.ErrorContains(t, err, "nor were 1 more")
	require.NoFileExists(t, p.Path("../outside/x"))
	require.NoFileExists(t, p.Path(".muster/x"))
	require.Equal(t, []string{"3", "4", "kept"}, []string{p.Read("real/x"), p.Read("last"), p.Read("../outside/kept")})
}

func TestAnInterruptedDownloadLeavesNoResultAndIsResumed(t *testing.T) {
	p := jobiotest.NewProject(t)
	content := strings.Repeat("0123456789abcdef", 1<<19)
	from := making("large").with("large", content)
	from.cutAt = 4 << 20
	_, err := fetch(p, from)
	require.ErrorIs(t, err, errCut)
	require.NoFileExists(t, p.Path("large"))

	from.cutAt = 0
	from.served = 0
	fetchQuietly(p, from)
	require.Less(t, from.served, int64(len(content)))
	require.True(t, p.Read("large") == content)
}

func TestALostOrWrongFileCostsOnlyItsOwnOutput(t *testing.T) {
	p := jobiotest.NewProject(t)
	from := making("lost", "fine").with("lost", "1").with("fine", "2")
	delete(from.contents, string(from.job.Outputs[0].Hash))
	_, err := fetch(p, from)
	require.ErrorContains(t, err, "the output lost was not written")
	require.Equal(t, "2", p.Read("fine"))

	from.contents[string(from.job.Outputs[0].Hash)] = "9"
	_, err = fetch(p, from)
	require.Error(t, err)
	require.NoFileExists(t, p.Path("lost"))
}

func TestSmallFilesShareCalls(t *testing.T) {
	from := making("many/")
	for i := range 500 {
		from.with(fmt.Sprint("many/", i), fmt.Sprint(i))
	}
	fetchQuietly(jobiotest.NewProject(t), from)
	require.Less(t, from.reads, 10)
}
