package lab

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

//go:embed lessons/*.yaml
var lessonFiles embed.FS

// lessonFile is the content of lessons/N-NAME.yaml. Its prose is HTML. The
// situation and the explanation are also templates: see prose.go.
type lessonFile struct {
	Title       string          `yaml:"title" required:"true" doc:"Its heading."`
	About       string          `yaml:"about" required:"true" doc:"One sentence for the list of lessons."`
	Situation   []string        `yaml:"situation" required:"true" doc:"The paragraphs before the question."`
	Question    template.HTML   `yaml:"question" required:"true" doc:"What the learner is asked to predict."`
	Choices     []choice        `yaml:"choices" required:"true" doc:"The predictions to choose from."`
	Finding     string          `yaml:"finding" required:"true" doc:"The heading of the explanation. The title must not give this away."`
	Explanation []string        `yaml:"explanation" required:"true" doc:"The paragraphs after the run."`
	Rule        string          `yaml:"rule" required:"true" doc:"What to remember."`
	Try         template.HTML   `yaml:"try" required:"true" doc:"What to try next in the playground."`
	Metrics     []string        `yaml:"metrics" required:"true" doc:"The columns of its table. The first also heads each panel of the replay."`
	Chart       string          `yaml:"chart" enum:"load,answered,none" doc:"The chart of the report that follows the explanation."`
	Replay      timeRange       `yaml:"replay" required:"true" doc:"The time whose calls are replayed."`
	Scenario    string          `yaml:"scenario" required:"true" doc:"Its scenario file."`
	Varies      string          `yaml:"varies" doc:"What the rows of its table are."`
	Variants    []lessonVariant `yaml:"variants" doc:"Versions of a scenario with one strategy, to compare in place of strategies."`
}

// SetDefaults makes the rows strategies, and the chart that of the load.
func (f *lessonFile) SetDefaults() { f.Chart, f.Varies = "load", "strategy" }

type choice struct {
	Text  template.HTML `yaml:"text" required:"true" doc:"The prediction."`
	Why   string        `yaml:"why" required:"true" doc:"Why it is right or wrong."`
	Right bool          `yaml:"right" doc:"Whether the run bears it out."`
}

type lessonVariant struct {
	Name string `yaml:"name" required:"true" doc:"Its name in the table and the charts."`
	Set  string `yaml:"set" required:"true" doc:"How it differs, as path=value."`
}

// lesson is a lesson's file, made ready to show and run.
type lesson struct {
	lessonFile
	Number         int
	Name           string
	Previous, Next *lesson
	// FilledSituation is the situation with the scenario's figures filled in.
	FilledSituation []template.HTML

	// scenarios has one for each variant, or else just one.
	scenarios []*scenarios.Scenario
	metrics   []*metric.Metric
}

func readLessons() ([]*lesson, error) {
	var lessons []*lesson
	files, _ := lessonFiles.ReadDir("lessons") // embedded, so it is there
	for i, file := range files {
		_, name, _ := strings.Cut(strings.TrimSuffix(file.Name(), ".yaml"), "-")
		l := &lesson{Number: i + 1, Name: name}
		if err := l.read("lessons/" + file.Name()); err != nil {
			return nil, fmt.Errorf("lesson %s: %w", name, err)
		}
		if i > 0 {
			l.Previous, lessons[i-1].Next = lessons[i-1], l
		}
		lessons = append(lessons, l)
	}
	return lessons, nil
}

func (l *lesson) read(path string) error {
	data, _ := lessonFiles.ReadFile(path)
	if err := settings.Decode(path, data, &l.lessonFile); err != nil {
		return err
	}
	for _, name := range l.Metrics {
		m, err := metric.Find(name)
		if err != nil {
			return err
		}
		l.metrics = append(l.metrics, m)
	}
	if len(l.Variants) == 0 {
		if err := l.addScenario(l.Name); err != nil {
			return err
		}
	}
	for _, variant := range l.Variants {
		if err := l.addScenario(variant.Name, variant.Set); err != nil {
			return err
		}
	}
	var err error
	l.FilledSituation, err = proseFuncs{scenario: l.scenarios[0]}.fill(l.Situation)
	return err
}

func (l *lesson) addScenario(name string, overrides ...string) error {
	s, err := scenarios.Parse("lesson-"+name, []byte(l.Scenario), overrides...)
	if err != nil {
		return err
	}
	s.About = l.About
	l.scenarios = append(l.scenarios, s)
	return nil
}

// Playground returns the name under which the playground has the lesson's scenario.
func (l *lesson) Playground() string { return l.scenarios[0].Name }

// run simulates the lesson. Its variants come back as the strategies of one run.
func (l *lesson) run(ctx context.Context, r *runner) (*result, error) {
	var whole *result
	for i, s := range l.scenarios {
		part, err := r.run(ctx, s, sim.DefaultSeeds, l.Replay)
		if err != nil {
			return nil, err
		}
		if len(l.Variants) > 0 {
			part.run.Strategies[0].Name = l.Variants[i].Name
			part.replay.Tracks[0].Name = l.Variants[i].Name
		}
		if whole == nil {
			whole = part
			continue
		}
		whole.run.Strategies = append(whole.run.Strategies, part.run.Strategies...)
		whole.replay.Tracks = append(whole.replay.Tracks, part.replay.Tracks...)
		whole.replay.To = max(whole.replay.To, part.replay.To)
	}
	return whole, nil
}

func (l *lab) lesson(name string) (*lesson, error) {
	i := slices.IndexFunc(l.lessons, func(lesson *lesson) bool { return lesson.Name == name })
	if i < 0 {
		return nil, statusErrorf(http.StatusNotFound, "there is no lesson named %.40q", name)
	}
	return l.lessons[i], nil
}

// lessonResponse is the answer to a lesson's page.
type lessonResponse struct {
	*view
	// Right is the position of the right choice, and Why has a sentence on each.
	Right       int             `json:"right"`
	Why         []string        `json:"why"`
	Explanation []template.HTML `json:"explanation"`
}

// runLesson runs a lesson, and explains what happened with the figures of that run.
func (l *lab) runLesson(r *http.Request) (any, error) {
	lesson, err := l.lesson(mux.Vars(r)["name"])
	if err != nil {
		return nil, err
	}
	result, err := lesson.run(r.Context(), l.runner)
	if err != nil {
		return nil, err
	}
	response := lessonResponse{view: result.view(lesson.Varies, lesson.metrics)}
	for i, c := range lesson.Choices {
		response.Why = append(response.Why, c.Why)
		if c.Right {
			response.Right = i
		}
	}
	response.Explanation, err = proseFuncs{lesson.scenarios[0], result.run}.fill(lesson.Explanation)
	return response, err
}
