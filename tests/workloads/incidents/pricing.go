// A pricing service. usage: pricing PORT CONFIG
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
)

// The linker sets this for a build in which applyDiscounts does more.
var discountRules = "100"

//go:noinline
func applyDiscounts(price uint64) uint64 {
	rules, _ := strconv.Atoi(discountRules)
	for i := 0; i < rules*10_000; i++ {
		price = price*6364136223846793005 + price>>33
	}
	return price
}

//go:noinline
func addTaxes(price uint64) uint64 {
	for i := 0; i < 1_000_000; i++ {
		price = price*2862933555777941757 + price>>31
	}
	return price
}

func main() {
	if _, err := os.ReadFile(os.Args[2]); err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/price", func(response http.ResponseWriter, request *http.Request) {
		fmt.Fprintln(response, addTaxes(applyDiscounts(uint64(len(request.URL.Path)))))
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
