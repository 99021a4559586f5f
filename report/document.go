package report

import "github.com/herdlab/herdlab/report/render"

// Document returns the report for people, to which a driver may add.
func (s *Summary) Document(Options) *render.Document {
	shown := []*Metric{Success, Amplification, RetryPeak, P50, P95, Recovery}
	table := &render.Table{Columns: []render.Column{{Title: "strategy"}}}
	for _, m := range shown {
		table.Columns = append(table.Columns, m.Column())
	}
	for _, strategy := range s.Strategies {
		row := []render.Cell{{Text: strategy.Name}}
		for _, m := range shown {
			row = append(row, m.Cell(strategy.Metrics[m.Name]))
		}
		table.Add(row...)
	}
	return &render.Document{Title: s.Scenario, Blocks: []render.Block{table, render.List(s.Verdict), render.List(s.Failures())}}
}

func (s *Summary) verdict() []string {
	if ranked := s.ranked(); len(ranked) > 0 {
		return []string{ranked[0].Name + " answered the most calls in time: " + ranked[0].text(Success) + "."}
	}
	return []string{}
}
