// Command dist packs built binaries into an OCI image archive, and describes them in an SBOM.
// The same binaries always give the same bytes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	image, sbom := flag.String("image", "", "the archive to write"), flag.String("sbom", "", "the CycloneDX file to write")
	release, commit := flag.String("version", "", "Hawser's version"), flag.String("commit", "", "its commit")
	flag.Parse()
	var err error
	switch {
	case flag.NArg() == 0 || *release == "" || (*image == "") == (*sbom == ""):
		err = errors.New("usage: dist -version VERSION -commit COMMIT {-image FILE | -sbom FILE} BINARY [BINARY]")
	case *image != "":
		err = writeImage(*image, *release, *commit, flag.Args())
	default:
		err = writeSBOM(*sbom, *release, flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}
