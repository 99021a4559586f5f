package client

// recovering runs a custom layer so that a panic in it fails only the frame that it
// was given. The layer is made on first use, as its New may panic too.
type recovering struct {
	newLayer func() Layer
	layer    Layer
}

func (l *recovering) Start(f *Frame) {
	defer l.rescue(f, f.depth)
	if l.layer == nil {
		l.layer = l.newLayer()
	}
	l.layer.Start(f)
}

func (l *recovering) Reply(f *Frame, r Reply) {
	defer l.rescue(f, f.depth)
	l.layer.Reply(f, r)
}

func (l *recovering) Wake(f *Frame) {
	defer l.rescue(f, f.depth)
	l.layer.Wake(f)
}

func (l *recovering) Cancel(f *Frame) {
	defer l.rescue(f, f.depth)
	if l.layer != nil {
		l.layer.Cancel(f)
	}
}

// rescue recovers from a panic. If the layer still has the frame, it is told to let go
// of it, as when a caller gives up, and the frame returns a failure.
func (l *recovering) rescue(f *Frame, depth int16) {
	value := recover()
	if value == nil {
		return
	}
	e := f.call.engine
	name := e.plans[depth].name
	data := e.wire.Panicked(name, value)
	if f.phase == running && f.depth == depth {
		f.Return(Reply{Failure: Permanent, Private: true, By: name, Data: data})
		l.Cancel(f)
	}
}
