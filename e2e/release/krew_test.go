package release

import (
	"path/filepath"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestKrewManifest(t *testing.T) {
	testenv.Tool(t, "bash")
	script, err := filepath.Abs(filepath.Join(checkout, "scripts/krew-manifest"))
	if err != nil {
		t.Fatal(err)
	}
	s := newShell(t, "SCRIPT="+script)
	s.write("kubectl-fitprocs_1.2.3_linux_arm64.tar.gz", "abc")
	s.write("kubectl-fitprocs_1.2.3_windows_amd64.zip", "")
	s.expect(`"$SCRIPT" v1.2.3 https://files.example/ ./kubectl-fitprocs_*`,
		`^  version: v1\.2\.3$`,
		`os: linux, arch: arm64}\s+uri: https://files\.example/kubectl-fitprocs_1\.2\.3_linux_arm64\.tar\.gz\s+sha256: "ba7816bf\w{56}"`,
		`os: windows, arch: amd64}\s+uri: \S+\.zip\s+sha256: "e3b0c442\w{56}"`,
		`from: kubectl-fitprocs_1\.2\.3_linux_arm64/kubectl-fitprocs,`, `bin: kubectl-fitprocs\.exe$`)
}
