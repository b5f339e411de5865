package main

func Example() {
	main()
	// Output:
	// async_sum(1, 2) = 3
	// message 1: {"data":{"battery":98,"temperature":21.5,"humidity":45.5}}
	// message 2: {"data":{"temperature":-5}}
	// message 3: {"data":{"battery":12,"humidity":80}}
	// message 4: {"errors":["unknown channel 9"]}
}
