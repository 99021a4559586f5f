// Package sample has a test that misses one setting and one edge.
package sample

type Config struct {
	Rate  int `yaml:"rate"`
	Burst int `yaml:"burst"`
}

func (c *Config) SetDefaults() { *c = Config{Burst: 5} }

func (c *Config) admitted(seconds int) int {
	if seconds < 0 {
		return 0
	}
	n := c.Burst
	for s := 0; s != seconds; s++ {
		n = n + c.Rate
	}
	return n
}
