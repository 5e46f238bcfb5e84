package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/service"
)

const defaultAPI = "127.0.0.1:8081"

// A client holds the flags of every command that calls the API.
type client struct {
	API        string `name:"api" group:"Connection" placeholder:"ADDR" help:"The API's address or URL (default: that of the weir up in --data, else 127.0.0.1:8081)."`
	Data       string `group:"Connection" default:"./weir-data" placeholder:"DIR" help:"The data folder of weir up, for its address and token (default: ${default})."`
	AdminToken string `group:"Connection" placeholder:"TOKEN" help:"The admin token (default: the one in --data). Prefer the variable."`
}

var httpClient = &http.Client{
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
	if err != nil {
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
	contentType := "application/yaml"
	content, raw := body.([]byte)
	if !raw && body != nil {
		contentType = "application/json"
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, strings.TrimSuffix(base, "/")+path, bytes.NewReader(content))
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
	if base = cmp.Or(base, defaultAPI); !strings.Contains(base, "://") {
		base = "http://" + base
	}
	return base, token, err
}

func refusal(response *http.Response, answer []byte) error {
	host := response.Request.URL.Host
	var problem huma.ErrorModel
	switch {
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
