// Package recorder turns what a driver sees of calls and attempts into the record
// of a trial, detects findings as it goes, and merges the records of shards.
package recorder
