package lab

import (
	"embed"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/herdlab/herdlab/internal/render"
)

var (
	//go:embed web/*.js web/*.css
	webFiles embed.FS
	//go:embed pages/*.html
	pageFiles embed.FS

	pages = template.Must(template.ParseFS(pageFiles, "pages/*.html"))
)

// page is what the templates are given.
type page struct {
	Title string
	// Name is that of the page's template and, if it has one, its script.
	Name    string
	Lessons []*lesson
	Lesson  *lesson
	Groups  []scenarioGroup
}

func (l *lab) write(w http.ResponseWriter, status int, p page) {
	p.Lessons, p.Groups = l.lessons, l.groups
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, p.Name+".html", p) // fails only if the browser has gone
}

// fixedPage serves a page that is the same for every request.
func (l *lab) fixedPage(status int, name, title string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { l.write(w, status, page{Title: title, Name: name}) }
}

func (l *lab) lessonPage(w http.ResponseWriter, r *http.Request) {
	lesson, err := l.lesson(mux.Vars(r)["name"])
	if err != nil {
		l.missingPage(w, r)
		return
	}
	l.write(w, http.StatusOK, page{Title: lesson.Title, Name: "lesson", Lesson: lesson})
}

func (l *lab) missingPage(w http.ResponseWriter, _ *http.Request) {
	l.write(w, http.StatusNotFound, page{Title: "No such page", Name: "missing"})
}

// serveShared serves what the lab has in common with the HTML report.
func serveShared(w http.ResponseWriter, r *http.Request) {
	name := mux.Vars(r)["file"]
	switch name {
	case "page.css":
		http.ServeContent(w, r, name, time.Time{}, strings.NewReader(render.Stylesheet()))
	case "charts.js":
		http.ServeContent(w, r, name, time.Time{}, strings.NewReader(render.Script()))
	default:
		http.NotFound(w, r)
	}
}
