//go:build linux && auto

package main

import _ "github.com/fitprocs/fitprocs/auto"
