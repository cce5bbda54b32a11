//go:build auto

package main

import _ "github.com/fitprocs/fitprocs/auto"
