package environment

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"proofrig/internal/otlp"
)

// otherPorts is what to add when a service does not listen where the manifest says.
func (e *Env) otherPorts(s *service) string {
	rigs := []int{otlp.Port}
	for _, peer := range e.wires {
		rigs = append(rigs, e.wires.Ports(peer.Name)...)
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		file, err := s.box.Open(table)
		if err != nil {
			continue // not every runtime shows it
		}
		text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
		_ = file.Close()
		for _, port := range listening(string(text)) {
			if !slices.Contains(rigs, port) {
				return fmt.Sprintf("; it listens on %d, so write that as its port, or have it read PORT", port)
			}
		}
	}
	return ""
}

// listening reads the kernel's table of sockets, for those that wait on the loopback or on every address.
func listening(table string) (ports []int) {
	const listen, loopback4, loopback6 = "0A", "0100007F", "00000000000000000000000001000000"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != listen {
			continue
		}
		address, hex, _ := strings.Cut(fields[1], ":")
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil && (strings.Trim(address, "0") == "" || address == loopback4 || address == loopback6) {
			ports = append(ports, int(port))
		}
	}
	return ports
}
