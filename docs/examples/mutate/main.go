// Mutate makes small changes to a package, one at a time, and lists those that its tests
// do not notice. It exits 1 if one of them ignores a setting.
//
// The package is compiled once, with every change behind a switch. A first run of each
// test finds the changes that would alter a value in it, and only those tests are run
// for a change. It needs a Unix shell, for ulimit.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync"
)

func main() {
	only := flag.String("only", "", "try only the mutants whose line in the report matches this regular expression")
	workers := flag.Int("j", runtime.NumCPU(), "how many mutants to try at once")
	flag.Parse()
	log.SetFlags(0)
	filter, err := regexp.Compile(*only)
	if err != nil || flag.NArg() == 0 || *workers < 1 {
		log.Fatal("usage: mutate [-only REGEXP] [-j N] FOLDER...")
	}
	ignored := 0
	for _, dir := range flag.Args() {
		mutants, err := try(dir, filter, *workers)
		if err != nil {
			log.Fatalf("%s: %v", dir, err)
		}
		ignored += report(dir, mutants)
	}
	if ignored > 0 {
		log.Fatalf("%d reads of settings can be ignored without failing a test", ignored)
	}
}

// try returns the package's mutants that match the filter, each with its outcome.
func try(dir string, filter *regexp.Regexp, workers int) ([]*mutant, error) {
	scratch, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	files, mutants, err := rewritePackage(dir)
	if err != nil {
		return nil, err
	}
	s, err := buildSuite(dir, scratch, files)
	if err != nil {
		return nil, err
	}
	mutants = slices.DeleteFunc(mutants, func(m *mutant) bool { return !filter.MatchString(m.String()) })
	var group sync.WaitGroup
	errs := make([]error, workers)
	for w := range workers {
		group.Go(func() {
			for i := w; i < len(mutants) && errs[w] == nil; i += workers {
				mutants[i].caught, errs[w] = s.catches(mutants[i].id)
			}
		})
	}
	group.Wait()
	return mutants, errors.Join(errs...)
}

// report prints the survivors and the totals, and returns how many survivors are settings.
func report(dir string, mutants []*mutant) int {
	total, survived := map[string]int{}, map[string]int{}
	for _, m := range mutants {
		total[m.kind]++
		if !m.caught {
			survived[m.kind]++
			fmt.Println(m)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(total)) {
		fmt.Printf("%s: %s: %d of %d survived\n", dir, kind, survived[kind], total[kind])
	}
	return survived[setting]
}
