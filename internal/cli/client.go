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

const (
	defaultAPI  = "127.0.0.1:8081"
	callTimeout = 10 * time.Minute
)

// A client holds the flags of every command that calls the API.
type client struct {
	API        string `name:"api" group:"Connection" placeholder:"ADDR" help:"The API's address or URL (default: that of the weir up in --data, else 127.0.0.1:8081)."`
	Data       string `group:"Connection" default:"./weir-data" placeholder:"DIR" help:"The data folder of weir up, for its address and token (default: ${default})."`
	AdminToken string `group:"Connection" placeholder:"TOKEN" help:"The admin token (default: the one in --data). Prefer the variable."`
	CA         string `name:"ca" group:"Connection" placeholder:"FILE" help:"The authorities to trust in place of the system's. An address then means HTTPS."`

	http *http.Client
}

// call sends body, if not nil, and decodes the answer into result, if not nil. Both are JSON, but for a []byte body
// and a *[]byte result, which are YAML. The API's refusal is a *huma.ErrorModel.
func (c *client) call(method, path string, query url.Values, body, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	response, err := c.send(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	switch result := result.(type) {
	case nil:
	case *[]byte:
		*result = answer
	default:
		if err := json.Unmarshal(answer, result); err != nil {
			return fmt.Errorf("%s does not answer like Weir's API: %w", response.Request.URL.Host, err)
		}
	}
	return nil
}

// stream is call for an answer that may take any time.
func (c *client) stream(method, path string, query url.Values, body any) (io.ReadCloser, error) {
	response, err := c.send(context.Background(), method, path, query, body)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// send returns only a response that is a success.
func (c *client) send(ctx context.Context, method, path string, query url.Values, body any) (*http.Response, error) {
	request, err := c.request(ctx, method, path, query, body)
	if err == nil && c.http == nil {
		c.http, err = trusting(c.CA)
	}
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	switch untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); {
	case ok:
		return nil, fmt.Errorf("cannot trust %s: %w\nName its authority with --ca, and give --api a name that its certificate has", request.URL.Host, untrusted.Err)
	case err != nil:
		return nil, fmt.Errorf("cannot reach Weir at %s: %w\nStart `weir up`, or name another with --api or --data", request.URL.Host, errors.Unwrap(err))
	case response.StatusCode/100 == 2:
		return response, nil
	}
	defer response.Body.Close()
	return nil, refusal(response)
}

func (c *client) request(ctx context.Context, method, path string, query url.Values, body any) (*http.Request, error) {
	base, token, err := c.locate()
	if err != nil {
		return nil, err
	}
	contentType := "application/yaml"
	content, raw := body.([]byte)
	if !raw && body != nil {
		contentType = "application/json"
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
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

func trusting(ca string) (*http.Client, error) {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if ca == "" {
		return client, nil
	}
	roots, err := certs.Authorities(ca)
	if err != nil {
		return nil, fmt.Errorf("--ca: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	client.Transport = transport
	return client, nil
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
	if base == "" && c.AdminToken == "" && err == nil { // Whatever listens at the default is not to have the folder's token.
		return "", "", fmt.Errorf("no `weir up` is running in %s: start it, or name another with --api or --data", c.Data)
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

func refusal(response *http.Response) error {
	answer, _ := io.ReadAll(response.Body) // The status says enough without it.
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
