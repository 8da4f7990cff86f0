package resident

import (
	"bytes"
	"fmt"
	"strconv"
)

const (
	// idMark begins a job's id. It keeps a status that stands first, in an answer that lacks the id, from being taken for one.
	idMark = 'j'
	// maxAnswerLine is the most bytes in the line that begins an answer.
	maxAnswerLine = 64
	maxStatus     = 255
	// maxNumber keeps an id or a size from overflowing. What an answer may really hold is decided elsewhere.
	maxNumber = 1 << 50
	blanks    = " \t\r\n"
)

// appendJob appends what a program reads for one job. The id counts the jobs of its process.
func appendJob(b []byte, id, index int64, item []byte) []byte {
	b = append(b, idMark)
	b = strconv.AppendInt(b, id, 10)
	b = append(b, ' ')
	b = strconv.AppendInt(b, int64(len(item)), 10)
	b = append(b, ' ')
	b = strconv.AppendInt(b, index, 10)
	b = append(b, '\n')
	b = append(b, item...)
	return append(b, '\n')
}

// parser reads the answer to one job, in whatever pieces it comes.
type parser struct {
	// wanted is the id of that job.
	wanted int64

	line   [maxAnswerLine]byte
	length int
	// numbers holds the id, the status and the size, of which count have begun.
	numbers  [3]int64
	count    int
	inNumber bool
	// lineEnded says that the status and the size are known. left is then how many bytes have yet to come.
	lineEnded bool
	left      int64
}

func (p *parser) id() int64      { return p.numbers[0] }
func (p *parser) status() int    { return int(p.numbers[1]) }
func (p *parser) size() int64    { return p.numbers[2] }
func (p *parser) begun() bool    { return p.count > 0 }
func (p *parser) complete() bool { return p.lineEnded && p.left == 0 }

// skipBlanks drops what may stand between answers.
func skipBlanks(data []byte) []byte { return bytes.TrimLeft(data, blanks) }

// feed takes the next bytes. It returns those that belong to the answer's content, and those that come after the answer.
// A wrong byte is refused at once, since the end of its line may never come.
func (p *parser) feed(data []byte) (content, rest []byte, err error) {
	if !p.begun() {
		data = skipBlanks(data)
	}
	for ; !p.lineEnded && len(data) > 0; data = data[1:] {
		if !p.take(data[0]) {
			return nil, nil, p.refusal(data)
		}
	}
	n := min(p.left, int64(len(data)))
	p.left -= n
	return data[:n], data[n:], nil
}

// take adds a byte to the line, and reports whether it may stand there.
func (p *parser) take(c byte) bool {
	switch {
	case !p.begun():
		if c != idMark {
			return false
		}
		p.inNumber = true
		p.count = 1
	case c == '\n':
		p.lineEnded = p.count > 1
		p.left = p.size()
		return p.lineEnded
	case p.length == maxAnswerLine:
		return false
	case c == ' ' || c == '\t' || c == '\r':
		p.inNumber = false
		if p.id() != p.wanted {
			return false
		}
	case c < '0' || c > '9' || !p.inNumber && p.count == len(p.numbers):
		return false
	default:
		if !p.inNumber {
			p.inNumber = true
			p.count++
		}
		number := &p.numbers[p.count-1]
		*number *= 10
		*number += int64(c - '0')
		if *number > maxNumber || p.status() > maxStatus {
			return false
		}
	}
	p.line[p.length] = c
	p.length++
	return true
}

// refusal says what is wrong with a line whose next byte, the first of data, cannot be taken.
func (p *parser) refusal(data []byte) error {
	line := excerpt(append(p.line[:p.length:p.length], data...))
	if !p.inNumber && 0 < p.id() && p.id() < p.wanted {
		return fmt.Errorf("the program wrote %s to descriptor 4 for an earlier job, whose result may be wrong; give each job one answer, with its own ID", line)
	}
	return fmt.Errorf(`the program wrote %s to descriptor 4, where a line "ID STATUS" or "ID STATUS SIZE" was due, with the first word of the job's line as ID and a STATUS from 0 to %d`, line, maxStatus)
}

// excerpt quotes the start of the first line.
func excerpt(data []byte) string {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return fmt.Sprintf("%.40q", line)
}
