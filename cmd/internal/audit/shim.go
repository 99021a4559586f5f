package audit

import (
	"io"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/store"
)

//go:fix inline
const FileName = store.AuditFile

//go:fix inline
func Read(path string) (*Result, error) { return store.Load(path, store.Audit, (*Result).Validate) }

func (r *Result) Save(dir string, replace bool) error {
	return store.Save(dir, replace, store.Audit, r, func(w io.Writer) error { return r.Write(w, render.HTML, render.Options{}) })
}
