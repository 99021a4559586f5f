package main

func Example() {
	main()
	// Output:
	// first waited 2 s: Retry-After 2 s
	// second rejected by cool-off: the provider asked for a pause
	// second ends: rejected by cool-off
	// first ends: 200
}
