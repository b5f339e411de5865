//go:build !linux && !darwin

package spool

func diskIsLow(string) bool { return false }
