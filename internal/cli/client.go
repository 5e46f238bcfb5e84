package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/certs"
	"github.com/weirmeter/weir/internal/service"
)

const defaultAPI = "127.0.0.1:8081"

// A client holds the flags of every command that calls the API.
type client struct {
	API        string `name:"api" group:"Connection" placeholder:"ADDR" help:"The API's address or URL (default: that of the weir up in --data, else 127.0.0.1:8081)."`
	Data       string `group:"Connection" default:"./weir-data" placeholder:"DIR" help:"The data folder of weir up, for its address and token (default: ${default})."`
	AdminToken string `group:"Connection" placeholder:"TOKEN" help:"The admin token (default: the one in --data). Prefer the variable."`
	CA         string `name:"ca" group:"Connection" placeholder:"FILE" help:"The authorities to trust in place of the system's. An address then means HTTPS."`

	transport http.RoundTripper
}

// transportKey is where a request's context holds the transport that trusts its client's --ca.
type transportKey struct{}

type requestsOwnTransport struct{}

func (requestsOwnTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return r.Context().Value(transportKey{}).(http.RoundTripper).RoundTrip(r)
}

// httpClient sends what [client.request] has made.
var httpClient = &http.Client{
	Transport:     requestsOwnTransport{},
	Timeout:       10 * time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// call sends body, if not nil, and decodes the answer into result, if not nil. Both are JSON, but for a []byte body
// and a *[]byte result, which are YAML. The API's refusal is a *huma.ErrorModel.
func (c *client) call(method, path string, query url.Values, body, result any) error {
	request, err := c.request(method, path, query, body)
	if err != nil {
		return err
	}
	response, err := httpClient.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w\nName its authority with --ca, and give --api a name that its certificate has", request.URL.Host, untrusted.Err)
	} else if err != nil {
		return fmt.Errorf("cannot reach Weir at %s: %w\nStart `weir up`, or name another with --api or --data", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	if response.StatusCode/100 != 2 {
		return refusal(response, answer)
	}
	switch result := result.(type) {
	case nil:
	case *[]byte:
		*result = answer
	default:
		if err := json.Unmarshal(answer, result); err != nil {
			return fmt.Errorf("%s does not answer like Weir's API: %w", request.URL.Host, err)
		}
	}
	return nil
}

func (c *client) request(method, path string, query url.Values, body any) (*http.Request, error) {
	base, token, err := c.locate()
	if err != nil {
		return nil, err
	}
	if c.transport == nil {
		if c.transport, err = trusting(c.CA); err != nil {
			return nil, err
		}
	}
	contentType := "application/yaml"
	content, raw := body.([]byte)
	if !raw && body != nil {
		contentType = "application/json"
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	ctx := context.WithValue(context.Background(), transportKey{}, c.transport)
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(base, "/")+path, bytes.NewReader(content))
	if err != nil {
		return nil, errors.New("--api must be an address such as 127.0.0.1:8081, or a URL")
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+token)
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	return request, nil
}

func trusting(ca string) (http.RoundTripper, error) {
	if ca == "" {
		return http.DefaultTransport, nil
	}
	roots, err := certs.Authorities(ca)
	if err != nil {
		return nil, fmt.Errorf("--ca: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

func (c *client) locate() (base, token string, err error) {
	folder := service.Folder(c.Data)
	if token = c.AdminToken; token == "" {
		if token, err = folder.AdminToken(); err != nil {
			return "", "", err
		}
	}
	if token == "" {
		return "", "", fmt.Errorf("there is no admin token in %s: set WEIR_ADMIN_TOKEN, or give the --data of `weir up`", c.Data)
	}
	if base = c.API; base == "" {
		base, err = folder.APIAddress()
	}
	switch base = cmp.Or(base, defaultAPI); {
	case strings.Contains(base, "://"):
	case c.CA != "":
		base = "https://" + base
	default:
		base = "http://" + base
	}
	return base, token, err
}

func refusal(response *http.Response, answer []byte) error {
	host := response.Request.URL.Host
	var problem huma.ErrorModel
	switch {
	case bytes.Contains(answer, []byte("HTTP request to an HTTPS server")): // net/http's words
		return fmt.Errorf("%[1]s serves TLS: give --api https://%[1]s", host)
	case json.Unmarshal(answer, &problem) != nil || problem.Detail == "":
		return fmt.Errorf("%s answered %s, and not like Weir's API", host, response.Status)
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s refused the admin token: check WEIR_ADMIN_TOKEN, --data and --api", host)
	}
	return &problem
}

// params makes a query of the names and values given in turn, leaving out empty values.
func params(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// listAll fetches every page of a list. items returns a page's items and its cursor.
func listAll[Page, Item any](c *client, path string, query url.Values, items func(Page) ([]Item, string)) ([]Item, error) {
	all := []Item{}
	for query.Set("limit", "10000"); ; {
		var page Page
		if err := c.call(http.MethodGet, path, query, nil, &page); err != nil {
			return nil, err
		}
		some, next := items(page)
		if all = append(all, some...); next == "" {
			return all, nil
		}
		query.Set("after", next)
	}
}
