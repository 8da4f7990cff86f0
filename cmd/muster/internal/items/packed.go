package items

import "encoding/binary"

// pageSize is about how many bytes of values share one allocation.
const pageSize = 1 << 20

// packed holds values compactly while it is not yet known whether there will be too many. A short value takes one
// byte beyond its text, whereas in a growing slice of strings it would take some sixty.
type packed struct {
	count int
	// Each page holds values, each preceded by its length. open is the page being filled.
	pages []string
	open  []byte
}

func (p *packed) add(value string) {
	p.count++
	p.open = append(binary.AppendUvarint(p.open, uint64(len(value))), value...)
	if len(p.open) >= pageSize {
		p.pages, p.open = append(p.pages, string(p.open)), p.open[:0]
	}
}

// values gives all that were added, in order. They share the pages' memory.
func (p *packed) values() []string {
	if p.count == 0 {
		return nil
	}
	values := make([]string, 0, p.count)
	for _, page := range append(p.pages, string(p.open)) {
		for page != "" {
			length, skip := binary.Uvarint([]byte(page[:min(len(page), binary.MaxVarintLen32)]))
			end := skip + int(length)
			values, page = append(values, page[skip:end]), page[end:]
		}
	}
	return values
}
