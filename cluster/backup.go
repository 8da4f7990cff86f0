package cluster

import (
	"context"

	"github.com/muster/muster/cluster/internal/backup"
	"github.com/muster/muster/messages"
)

// Backup writes all that the cluster had acknowledged before the call, except logs, to a file that [Config.Restore]
// takes. The file is readable by its owner alone, and replaces what is at path only once it is whole. It holds the files of
// staged workflows only if the request asks for them.
//
// It reports whether the file holds the cluster's keys, which keep the tokens working after a restore and give whoever
// reads them a server's powers. They are left out if the request, which may be nil, says so, or if from has only a
// client token.
func Backup(ctx context.Context, from Client, request *messages.BackupRequest, path string) (withKeys bool, err error) {
	if request == nil {
		request = &messages.BackupRequest{}
	}
	header, err := backup.Save(ctx, from, request, path)
	return header.GetKeys() != nil, err
}

// FilesInBackup says how many staged files the workflows in a backup need, and how many of those it holds. One that was
// taken with files lacks only those that the cluster had lost.
func FilesInBackup(path string) (needed, held int64, err error) { return backup.CountFiles(path) }
