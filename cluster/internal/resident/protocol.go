package resident

import (
	"bytes"
	"fmt"
	"strconv"
)

const (
	// maxAnswerLine is the most bytes in the line that begins an answer.
	maxAnswerLine = 64
	maxStatus     = 255
	// maxAnswerSize keeps the size from overflowing. What an answer may really hold is decided elsewhere.
	maxAnswerSize = 1 << 50
	blanks        = " \t\r\n"
)

// appendJob appends what a program reads for one job.
func appendJob(b []byte, index int64, item []byte) []byte {
	b = strconv.AppendInt(b, int64(len(item)), 10)
	b = append(b, ' ')
	b = strconv.AppendInt(b, index, 10)
	b = append(b, '\n')
	b = append(b, item...)
	return append(b, '\n')
}

// parser reads one answer, in whatever pieces it comes.
type parser struct {
	line   [maxAnswerLine]byte
	length int
	// numbers holds the status and the size, of which count have begun.
	numbers  [2]int64
	count    int
	inNumber bool
	// lineEnded says that the status and the size are known. left is then how many bytes have yet to come.
	lineEnded bool
	left      int64
}

func (p *parser) status() int    { return int(p.numbers[0]) }
func (p *parser) size() int64    { return p.numbers[1] }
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
			line := append(p.line[:p.length:p.length], data...)
			return nil, nil, fmt.Errorf("the program wrote %s to descriptor 4, where a line \"STATUS\" or \"STATUS SIZE\" was due, with a STATUS from 0 to %d", excerpt(line), maxStatus)
		}
	}
	n := min(p.left, int64(len(data)))
	p.left -= n
	return data[:n], data[n:], nil
}

// take adds a byte to the line, and reports whether it may stand there.
func (p *parser) take(c byte) bool {
	switch {
	case c == '\n':
		p.lineEnded = true
		p.left = p.size()
		return true
	case p.length == maxAnswerLine:
		return false
	case c == ' ' || c == '\t' || c == '\r':
		p.inNumber = false
	case c < '0' || c > '9' || !p.inNumber && p.count == len(p.numbers):
		return false
	default:
		if !p.inNumber {
			p.inNumber = true
			p.count++
		}
		p.numbers[p.count-1] = 10*p.numbers[p.count-1] + int64(c-'0')
		if p.numbers[0] > maxStatus || p.numbers[1] > maxAnswerSize {
			return false
		}
	}
	p.line[p.length] = c
	p.length++
	return true
}

// excerpt quotes the start of the first line.
func excerpt(data []byte) string {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return fmt.Sprintf("%.40q", line)
}
