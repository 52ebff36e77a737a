package cpu

// A matrix is some rows and columns of an array.
type matrix struct {
	data          []float32
	at, stride    int
	height, width int
	picks         []int // which of the array's rows it has; nil for the first ones
}

// whole returns all of an array that has the given width.
func whole(data []float32, width int) matrix {
	return matrix{data: data, stride: width, height: len(data) / width, width: width}
}

// picked returns the given rows of an array.
func picked(data []float32, width int, rows []int) matrix {
	return matrix{data: data, stride: width, height: len(rows), width: width, picks: rows}
}

func (m *matrix) offset(row int) int {
	if m.picks != nil {
		row = m.picks[row]
	}
	return m.at + row*m.stride
}

func (m *matrix) row(r int) []float32 { return m.data[m.offset(r):][:m.width] }

// rows returns up to n rows, from the given one on.
func (m matrix) rows(from, n int) matrix {
	m.height = min(n, m.height-from)
	if m.picks != nil {
		m.picks = m.picks[from:]
	} else {
		m.at += from * m.stride
	}
	return m
}

// columns returns up to n columns, from the given one on.
func (m matrix) columns(from, n int) matrix {
	m.at, m.width = m.at+from, min(n, m.width-from)
	return m
}

// transpose writes column k of m to to[k*stride:].
func (m matrix) transpose(to []float32, stride int) {
	r := 0
	for ; r+8 <= m.height; r += 8 {
		a := m.row(r)
		b, c, d, e := m.row(r + 1)[:len(a)], m.row(r + 2)[:len(a)], m.row(r + 3)[:len(a)], m.row(r + 4)[:len(a)]
		f, g, h := m.row(r + 5)[:len(a)], m.row(r + 6)[:len(a)], m.row(r + 7)[:len(a)]
		for k, at := 0, r; k < len(a); k, at = k+1, at+stride {
			t := to[at : at+8 : at+8]
			t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7] = a[k], b[k], c[k], d[k], e[k], f[k], g[k], h[k]
		}
	}
	for ; r < m.height; r++ {
		for k, v := range m.row(r) {
			to[k*stride+r] = v
		}
	}
}

// portion is one of several even parts of n things: its first, and how many it has.
func portion(n, part, parts int) (first, count int) {
	first = part * n / parts
	return first, (part+1)*n/parts - first
}
