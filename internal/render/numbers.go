package render

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Percent writes a share as 73.2%. It never rounds to 0% or 100%.
func Percent(share float64) string {
	percent := share * 100
	if percent == 0 || percent == 100 {
		return fixed(percent, 0) + "%"
	}
	for decimals := 1; ; decimals++ {
		text := fixed(percent, decimals)
		if back, _ := strconv.ParseFloat(text, 64); back != 0 && back != 100 || decimals == 6 {
			return text + "%"
		}
	}
}

// Number writes 3,592, or 12.5, or 0.05: whole from 100 up, and otherwise with
// the decimals that matter.
func Number(x float64) string {
	size := math.Abs(x)
	switch {
	case math.IsInf(x, 0) || math.IsNaN(x):
		return fixed(x, 0)
	case size >= 99.95:
		return thousands(fixed(x, 0))
	case size >= 1:
		return strings.TrimSuffix(fixed(x, 1), ".0")
	}
	return significant(x, 2)
}

// Count writes a whole number as 17,600.
func Count[N int | int64](n N) string { return thousands(strconv.FormatInt(int64(n), 10)) }

// Plural writes a count with its noun: 1 seed, 20 seeds, 3 retries.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "y"); ok && !strings.HasSuffix(stem, "e") && !strings.HasSuffix(stem, "a") {
		noun = stem + "ie"
	}
	return Count(n) + " " + noun + "s"
}

// Rate writes events per second as 3,592/s.
func Rate(perSecond float64) string {
	if math.Abs(perSecond) >= 10 {
		perSecond = math.Round(perSecond)
	}
	return Number(perSecond) + "/s"
}

// Ratio writes a factor as 2.26×.
func Ratio(x float64) string {
	if math.Abs(x) >= 100 {
		return Number(x) + "×"
	}
	return fixed(x, 2) + "×"
}

// Seconds writes a time to three digits: 21ms, 1.42s, 12.5min, 24h.
func Seconds(s float64) string {
	size := math.Abs(s)
	switch {
	case size == 0:
		return "0s"
	case size < 0.00995:
		return significant(s*1000, 2) + "ms"
	case size < 0.9995:
		return fixed(s*1000, 0) + "ms"
	case size < 300:
		return significant(s, 3) + "s"
	case size < 7200:
		return significant(s/60, 3) + "min"
	}
	return significant(s/3600, 3) + "h"
}

// Duration is Seconds for a time.Duration.
func Duration(d time.Duration) string { return Seconds(d.Seconds()) }

// ToMillisecond writes a time as seconds with up to three decimals: 1.42 s.
func ToMillisecond(d time.Duration) string {
	return fixed(float64(d.Round(time.Millisecond).Milliseconds())/1000, -1) + " s"
}

// Exact writes a number for a program to read, less the noise in its last bits.
func Exact(x float64) string { return significant(x, 12) }

// Round rounds x to a number of significant digits.
func Round(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return rounded + 0 // never −0
}

// Join lists words as "a, b and c".
func Join(words []string) string {
	if n := len(words); n > 1 {
		return strings.Join(words[:n-1], ", ") + " and " + words[n-1]
	}
	return strings.Join(words, "")
}

// JoinFew is Join for up to five words. Of more it lists three, and counts the rest.
func JoinFew(words []string) string {
	if len(words) > 5 {
		words = append(words[:3:3], Plural(len(words)-3, "other"))
	}
	return Join(words)
}

// FirstFew returns at most n lines, and then one that counts the rest.
func FirstFew(lines []string, n int) []string {
	if len(lines) <= n {
		return lines
	}
	return append(lines[:n:n], "and "+strconv.Itoa(len(lines)-n)+" more")
}

func fixed(x float64, decimals int) string { return strconv.FormatFloat(x, 'f', decimals, 64) }

func significant(x float64, digits int) string { return fixed(Round(x, digits), -1) }

func thousands(digits string) string {
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
