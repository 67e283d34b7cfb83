package huawei

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
)

// An agency's key lasts an hour and the next appears ten minutes before its end, says Open Telekom Cloud's ECS guide.
const (
	agencyKeyLife    = time.Hour
	agencyKeyOverlap = 10 * time.Minute
)

// MetadataOptions describe the server whose metadata service is simulated.
type MetadataOptions struct {
	// NoAgency simulates a server to which no agency is attached.
	NoAgency bool
	// NoTokens simulates the first version of the service, which neither issues nor requires a token.
	NoTokens bool
}

// Metadata is a server's metadata service. It listens on loopback, never on the link-local address.
type Metadata struct {
	// URL is the value for metadata-url in the cloud-config.
	URL string

	cloud  *Cloud
	opts   MetadataOptions
	server *httptest.Server
	// The keyring's lock guards these two.
	tokens map[string]time.Time
	key    Key
}

// OpenMetadata starts a metadata service whose keys the cloud accepts.
func (c *Cloud) OpenMetadata(opts MetadataOptions) *Metadata {
	m := &Metadata{cloud: c, opts: opts, tokens: map[string]time.Time{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /openstack/latest/securitykey", m.serveKey)
	if !opts.NoTokens {
		mux.HandleFunc("PUT /meta-data/latest/api/token", m.serveToken)
	}
	m.server = httptest.NewServer(mux)
	m.URL = m.server.URL
	return m
}

// Close frees the port.
func (m *Metadata) Close() { m.server.Close() }

func (m *Metadata) serveToken(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(r.Header.Get("X-Metadata-Token-Ttl-Seconds"))
	if err != nil || seconds <= 0 {
		http.Error(w, "X-Metadata-Token-Ttl-Seconds must be a positive number", http.StatusBadRequest)
		return
	}
	keys, token := &m.cloud.keys, rand.Text()
	keys.mu.Lock()
	defer keys.mu.Unlock()
	m.tokens[token] = keys.now().Add(time.Duration(seconds) * time.Second)
	_, _ = io.WriteString(w, token)
}

func (m *Metadata) serveKey(w http.ResponseWriter, r *http.Request) {
	keys := &m.cloud.keys
	keys.mu.Lock()
	defer keys.mu.Unlock()
	switch {
	case !m.opts.NoTokens && !keys.now().Before(m.tokens[r.Header.Get("X-Metadata-Token")]):
		http.Error(w, "The metadata token is missing or has expired", http.StatusUnauthorized)
	case m.opts.NoAgency:
		http.Error(w, "Please configure Cloud Service Agency first", http.StatusUnauthorized)
	default:
		if m.key.Expires.Sub(keys.now()) <= agencyKeyOverlap {
			m.key = keys.issue(agencyKeyLife)
		}
		_ = json.NewEncoder(w).Encode(m.key.view())
	}
}
