package inflight

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// These are about the memory that the check of a workflow takes for each output of its jobs, and for each staged file.
const (
	outputBytes     = 100
	stagedFileBytes = 400
)

// ExpectedAnswer is how large the answer to a request is taken to be until it is known. It is zero for one that is always
// small, or that may be long in coming.
func ExpectedAnswer(request proto.Message) int {
	switch request := request.(type) {
	case *messages.GetWorkflowRequest:
		if request.GetWithSpec() {
			return messages.MaxRequest
		}
		if request.GetWithSteps() {
			return Medium
		}
	case *messages.ListJobsRequest:
		if request.GetPlainResults() {
			return messages.MaxValue
		}
		return Medium
	case *messages.ListSchedulesRequest, *messages.GetUsageRequest:
		return Medium
	}
	return 0
}

// ExpectedCheck is about the memory that it takes to check a request's workflows, beyond that of the request. A few bytes can
// name a range of millions of jobs, each with an output, or an upload of a million files.
func ExpectedCheck(request proto.Message) (size int) {
	switch request := request.(type) {
	case *messages.SubmitRequest:
		return checkOf(request.GetWorkflow())
	case *messages.SubmitWithFeaturesRequest:
		return checkOf(request.GetSubmit().GetWorkflow())
	case *messages.PutScheduleRequest:
		return checkOf(request.GetWorkflow())
	case *messages.SubmitManyRequest:
		for _, submit := range request.GetSubmits() {
			size += checkOf(submit.GetWorkflow())
		}
	}
	return size
}

func checkOf(workflow *messages.Workflow) int {
	// A step that follows others has at most as many jobs as the largest of all.
	var outputs, followersOutputs, mostJobs float64
	for _, step := range workflow.GetSteps() {
		jobs := jobsOf(step.GetEach())
		mostJobs = max(mostJobs, jobs)
		if len(step.GetEach().GetFollow()) > 0 {
			followersOutputs += float64(len(step.GetOutputs()))
		} else {
			outputs += jobs * float64(len(step.GetOutputs()))
		}
	}
	outputs = min(outputs+followersOutputs*mostJobs, messages.MaxOutputs)
	files := min(rowsOf(workflow.GetStagedFiles()), messages.MaxStagedFiles)
	return int(outputs*outputBytes + files*stagedFileBytes)
}

// jobsOf counts in floats, since the sources have not been checked and could overflow an integer.
func jobsOf(each *messages.Each) float64 {
	jobs := 1.0
	for _, source := range each.GetSources() {
		if !source.GetZip() {
			jobs = min(jobs*rowsOf(source), messages.MaxJobs)
		}
	}
	return jobs
}

func rowsOf(source *messages.Source) float64 {
	if r := source.GetRange(); r != nil {
		return max(float64(r.Last)-float64(r.First), 0)/float64(max(r.Stride, 1)) + 1
	}
	return float64(max(int64(len(source.GetValues())/max(len(source.GetColumns()), 1)), source.GetUpload().GetRows()))
}
