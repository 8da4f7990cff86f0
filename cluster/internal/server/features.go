package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

const (
	// announcementsKey holds the [protocol.Announcements] in the store, beside the actors' records.
	announcementsKey = "F"
	// settledInterval is how often a leader asks about features when no server is known to lack one. Otherwise an upgrade
	// may be under way, and it asks at every upkeepInterval.
	settledInterval = 30 * time.Second
)

// refuseMisread refuses a request that uses a feature or a field from a later release, because this server would ignore
// that and do something other than what was asked.
func (s *Server) refuseMisread(request proto.Message) error {
	lacking := ""
	if missing := s.lackedFeatures(request); len(missing) > 0 {
		lacking = feature.Phrase(missing)
	} else if field := rpc.UnknownField(request); field != "" {
		lacking = field
	} else {
		return nil
	}
	who := "this node"
	if s.port != nil {
		who = "the server at " + s.Address()
	}
	return messages.Refuse(messages.Refusal_CODE_INVALID, "the request uses %s, which %s does not know; upgrade Muster on every server", lacking, who)
}

// requireFeatures is requireOfAll for what a request uses. A lone server is spared the search for that.
func (s *Server) requireFeatures(ctx context.Context, request proto.Message) error {
	if len(s.others()) == 0 {
		return nil
	}
	return s.requireOfAll(ctx, feature.UsedByRequest(request))
}

// lackedFeatures lists the features of a request that this server does not have. All that it can find in a request are its
// own release's, so it needs to look only at those that the request names, unless a test makes it lack some.
func (s *Server) lackedFeatures(request proto.Message) []string {
	if len(s.platform.Lacks) > 0 {
		return feature.Missing(feature.UsedByRequest(request), s.features)
	}
	if forJob, is := request.(*wire.ForJobRequest); is {
		request = forJob.Unwrap()
	}
	naming, _ := request.(*messages.SubmitWithFeaturesRequest)
	return feature.Missing(naming.GetFeatures(), s.features)
}

// requireOfAll, on the leader, refuses features unless every server has them, since any may come to lead.
func (s *Server) requireOfAll(ctx context.Context, needed []string) error {
	if len(needed) == 0 || len(s.others()) == 0 {
		return nil
	}
	known, err := s.storedAnnouncements()
	if err != nil {
		return err
	}
	// Once a feature is in use, no server that lacks it is sent the state. So only its first use has to wait for fresh
	// answers from the servers.
	firstUse := len(feature.Missing(needed, s.store.Features())) > 0
	if firstUse || len(s.lacking(needed, known)) > 0 {
		if known, err = s.gatherAnnouncements(ctx); err != nil {
			return err
		}
	}
	if faults := s.lacking(needed, known); len(faults) > 0 {
		return messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"the request uses %s, which every server must have, but %s; upgrade Muster there and start it, or remove that server",
			feature.Phrase(needed), strings.Join(faults, ", and "))
	}
	return nil
}

// lacking returns a clause of an error message for each other server that is not known to have all the features.
func (s *Server) lacking(needed []string, known *protocol.Announcements) (faults []string) {
	if len(needed) == 0 {
		return nil
	}
	for _, server := range s.others() {
		announced := known.GetServers()[server.ID]
		if announced == nil {
			faults = append(faults, fmt.Sprintf("the server at %s does not answer and has never announced its features", server.Address))
		} else if missing := feature.Missing(needed, announced.GetFeatures()); len(missing) > 0 {
			faults = append(faults, fmt.Sprintf("the server at %s lacks %s", server.Address, strings.Join(missing, " and ")))
		}
	}
	return faults
}

// refuseOutdated refuses a server that asks to join without the features that are in use, or that the leader's
// actors have claimed and are about to use.
func (s *Server) refuseOutdated(request *protocol.JoinRequest, claimed []string) error {
	used := s.store.Features()
	used = slices.Concat(used, feature.Missing(claimed, used))
	if missing := feature.Missing(used, request.GetFeatures()); len(missing) > 0 {
		return messages.Refuse(messages.Refusal_CODE_CONFLICT, "%s", outdatedProblem(missing))
	}
	return nil
}

func outdatedProblem(missing []string) string {
	return fmt.Sprintf("the server lacks %s, which the cluster has used; upgrade Muster on it", feature.Phrase(missing))
}

// describeFeatures adds what a server says of its features or, if it does not answer, what it last said.
func (s *Server) describeFeatures(server *messages.Server, says *protocol.Roster, said *protocol.Announcement) {
	if says == nil {
		server.Features = said.GetFeatures()
		return
	}
	server.Features = says.GetFeatures()
	if missing := feature.Missing(s.store.Features(), server.Features); len(missing) > 0 {
		server.Ready = new(false)
		server.Problem = outdatedProblem(missing)
	}
}

func (s *Server) storedAnnouncements() (*protocol.Announcements, error) {
	stored := &protocol.Announcements{}
	err := s.store.View(func(view actors.View) error { return proto.Unmarshal(view.Get([]byte(announcementsKey)), stored) })
	if err != nil {
		return nil, unavailable("cannot read the servers' features: %v", err)
	}
	return stored, nil
}

// gatherAnnouncements, on the leader, asks every server for its features and stores the answers.
func (s *Server) gatherAnnouncements(ctx context.Context) (*protocol.Announcements, error) {
	heard := map[string][]string{}
	for id, roster := range s.reports(ctx) {
		if roster != nil {
			heard[id] = roster.GetFeatures()
		}
	}
	s.agree(heard)
	return s.recordAnnouncements(ctx, heard)
}

// agree notes the features that this server and all the others have, given what the others have just said, by id.
func (s *Server) agree(heard map[string][]string) {
	s.agreement.update(func() []string {
		common := s.features
		for _, server := range s.others() {
			common = inBoth(common, heard[server.ID])
		}
		return common
	})
}

// recordAnnouncements stores the features that were heard, by server id. It keeps what the other servers said before,
// and drops those that have left.
func (s *Server) recordAnnouncements(ctx context.Context, heard map[string][]string) (*protocol.Announcements, error) {
	select {
	case s.recording <- struct{}{}:
		defer func() { <-s.recording }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	stored, err := s.storedAnnouncements()
	if err != nil {
		return nil, err
	}
	current := &protocol.Announcements{Servers: map[string]*protocol.Announcement{s.store.ID(): {Features: s.features}}}
	for _, server := range s.others() {
		if features, answered := heard[server.ID]; answered {
			current.Servers[server.ID] = &protocol.Announcement{Features: features}
		} else if said := stored.GetServers()[server.ID]; said != nil {
			current.Servers[server.ID] = said
		}
	}
	if proto.Equal(current, stored) {
		return current, nil
	}
	value, err := proto.Marshal(current)
	if err != nil {
		return nil, err
	}
	for _, fault := range s.lacking(s.store.Features(), current) {
		s.logger.Warn("a server cannot take part until Muster is upgraded on it", "cause", fault)
	}
	return current, s.commit(ctx, &wire.Write{Key: []byte(announcementsKey), Value: value})
}

// followAnnouncements keeps the stored features current for as long as a term lasts, so that they are known by the time
// that a server goes down.
func (s *Server) followAnnouncements(term context.Context) {
	for {
		pause := upkeepInterval
		var rolledBack <-chan struct{}
		if len(s.others()) > 0 {
			known, err := s.gatherAnnouncements(term)
			if err == nil && len(s.lacking(s.features, known)) == 0 {
				pause = settledInterval
				rolledBack = s.port.raft.metUnguarded
			}
		}
		select {
		case <-time.After(pause):
		case <-rolledBack:
		case <-term.Done():
			return
		}
	}
}
