package testkit

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// fileStore stands for the stores of all the servers, so what it has outlasts any leader. It is never full, and removes nothing.
type fileStore map[wire.Hash][]byte

// arrivals holds the files of which only a part has come. Those at a leader are lost with it.
type arrivals map[wire.Hash][]byte

func (s fileStore) has(hash wire.Hash) bool {
	_, stored := s[hash]
	return stored
}

// firstMissing gives nil if all are stored. A folder or a link has nothing to store.
func (s fileStore) firstMissing(files ...*messages.StagedFile) *messages.StagedFile {
	for _, file := range files {
		if len(file.Hash) > 0 && !s.has(wire.Hash(file.Hash)) {
			return file
		}
	}
	return nil
}

func (s fileStore) send(partial arrivals, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	if len(request.GetPieces()) > messages.MaxFilePieces || bytesIn(request.GetPieces()) > messages.MaxPieceBytes {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "the request is over the limit of %d pieces or %d bytes",
			messages.MaxFilePieces, messages.MaxPieceBytes)
	}
	var asked []wire.Hash
	positions := map[wire.Hash]*messages.FilePosition{}
	for _, piece := range request.GetPieces() {
		hash, err := wire.ParseHash(piece.Hash)
		if err != nil {
			return nil, err
		}
		if positions[hash] == nil {
			positions[hash] = &messages.FilePosition{Hash: piece.Hash}
			asked = append(asked, hash)
		}
		if !s.has(hash) && !s.add(partial, hash, piece) {
			positions[hash].Mismatch = true
		}
	}
	response := &messages.SendFilesResponse{}
	for _, hash := range asked {
		if !s.has(hash) {
			positions[hash].Offset = int64(len(partial[hash]))
			response.Lacking = append(response.Lacking, positions[hash])
		}
	}
	return response, nil
}

// add takes a piece of a file that is not stored. It returns false if that completes content which does not match the hash.
func (s fileStore) add(partial arrivals, hash wire.Hash, piece *messages.FilePiece) bool {
	content := partial[hash]
	if piece.Offset != int64(len(content)) || len(piece.Data) == 0 && piece.Size > 0 {
		return true
	}
	content = appendPiece(content, piece)
	if int64(len(content)) < piece.Size {
		partial[hash] = content
		return true
	}
	delete(partial, hash)
	if sha256.Sum256(content) != hash {
		return false
	}
	s[hash] = content
	return true
}

func (s fileStore) read(request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	if len(request.GetFiles()) > messages.MaxFilePieces {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "the request is over the limit of %d files", messages.MaxFilePieces)
	}
	response := &messages.ReadFilesResponse{}
	room := min(int64(cmp.Or(request.GetMaxBytes(), messages.MaxPieceBytes)), messages.MaxPieceBytes)
	for _, position := range request.GetFiles() {
		hash, err := wire.ParseHash(position.Hash)
		switch {
		case err != nil:
			return nil, err
		case len(response.Pieces) > 0 && (room <= 0 || !s.has(hash)):
			return response, nil
		case !s.has(hash):
			return nil, messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the file %s is not stored", hash)
		}
		content := s[hash]
		size := int64(len(content))
		if position.Offset < 0 || position.Offset > size {
			return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "the offset %d is outside the file %s", position.Offset, hash)
		}
		data := content[position.Offset:min(size, position.Offset+max(room, 1))]
		room -= int64(len(data))
		response.Pieces = append(response.Pieces, &messages.FilePiece{Hash: position.Hash, Size: size, Offset: position.Offset, Data: slices.Clone(data)})
	}
	return response, nil
}

// appendPiece makes room for a file that comes in pieces at its first, unless that claims a size which no test would hold.
func appendPiece(content []byte, piece *messages.FilePiece) []byte {
	const mostRoom = 64 << 20
	if content == nil {
		content = make([]byte, 0, max(0, min(piece.Size, mostRoom)))
	}
	return append(content, piece.Data...)
}

func bytesIn(pieces []*messages.FilePiece) (total int64) {
	for _, piece := range pieces {
		total += int64(len(piece.Data))
	}
	return total
}
