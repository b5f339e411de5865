package action

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/denopool/denopool/internal/rule/settings"
	"github.com/denopool/denopool/internal/rule/spool"
)

const (
	defaultRESTTimeout = 5 * time.Second
	maxReplyBytes      = 64 << 10
)

var (
	restUnsupported = slices.Concat(settings.UnsupportedTLS, []string{"oauth", "formData", "fileFieldName"})
	restMethods     = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	contentTypes    = map[string]string{
		"none": "", "json": "application/json", "text": "text/plain", "html": "text/html",
		"xml": "application/xml", "javascript": "application/javascript", "binary": "application/octet-stream",
	}
	// urlParts splits a URL into its origin, which has no template, and the rest.
	urlParts = regexp.MustCompile(`^(https?://[^/?#{]+)([/?].*)?$`)
)

// restSink is the rest action.
type restSink struct {
	URL          string            `json:"url"`
	Method       string            `json:"method"`
	BodyType     string            `json:"bodyType"`
	Headers      map[string]string `json:"headers"`
	Timeout      settings.Duration `json:"timeout"`
	ResponseType string            `json:"responseType"`
	settings.TLS

	origin, path    string
	pathTemplate    *template.Template
	headerTemplates map[string]*template.Template
}

// restRoute is the part of a request that depends on the rows.
type restRoute struct {
	Path    string            `json:"path,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

func newRESTSink() *restSink {
	return &restSink{Method: http.MethodGet, headerTemplates: map[string]*template.Template{}}
}

func (s *restSink) check() (err error) {
	parts := urlParts.FindStringSubmatch(s.URL)
	if parts == nil {
		return errors.New("url must start with http:// or https:// and a host, with no template in the host")
	}
	s.origin, s.path = parts[1], parts[2]
	if s.pathTemplate, err = parseRoute("url", s.path); err != nil {
		return err
	}
	fixed := s.URL
	if s.pathTemplate != nil {
		fixed = s.origin
		escapeForURL(s.pathTemplate)
	}
	if _, err := url.Parse(fixed); err != nil {
		return fmt.Errorf("url: %w", withoutURL(err))
	}
	if s.Method = strings.ToUpper(s.Method); !slices.Contains(restMethods, s.Method) {
		return fmt.Errorf("method %q is not supported: use one of %s", s.Method, strings.Join(restMethods, ", "))
	}
	if s.BodyType == "" && s.Method == http.MethodGet {
		s.BodyType = "none"
	}
	s.BodyType = strings.ToLower(cmp.Or(s.BodyType, "json"))
	if _, ok := contentTypes[s.BodyType]; !ok {
		return fmt.Errorf("bodyType %q is not supported", s.BodyType)
	}
	if s.ResponseType != "" && s.ResponseType != "code" {
		return fmt.Errorf("responseType %q is not supported", s.ResponseType)
	}
	if err := s.checkHeaders(); err != nil {
		return err
	}
	_, err = s.Config()
	return err
}

func (s *restSink) checkHeaders() error {
	for name, value := range s.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %q has a character that HTTP does not allow", name)
		}
		parsed, err := parseRoute("header "+name, value)
		if err != nil {
			return err
		}
		if parsed != nil {
			s.headerTemplates[name] = parsed
		}
	}
	return nil
}

func (s *restSink) routed() bool { return s.pathTemplate != nil || len(s.headerTemplates) > 0 }

func (s *restSink) route(rows any) (_ string, err error) {
	route := restRoute{Headers: map[string]string{}}
	if s.pathTemplate != nil {
		if route.Path, err = expand(s.pathTemplate, rows); err != nil {
			return "", err
		}
		path, _, _ := strings.Cut(route.Path, "?")
		if slices.Contains(strings.Split(path, "/"), "..") {
			return "", errors.New("url: a row may not put .. in the path")
		}
	}
	for name, header := range s.headerTemplates {
		if route.Headers[name], err = expand(header, rows); err != nil {
			return "", err
		}
		if !httpguts.ValidHeaderFieldValue(route.Headers[name]) {
			return "", fmt.Errorf("header %q: the row has a character that HTTP does not allow", name)
		}
	}
	text, err := json.Marshal(route)
	return string(text), err
}

func (s *restSink) deliver(d *Delivery, feed *feed) error {
	config, err := s.Config()
	if err != nil {
		return err
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
		Timeout:   cmp.Or(time.Duration(s.Timeout), defaultRESTTimeout),
		// A redirect can turn a POST into a GET with no body, and take the headers to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	if d.Link.Problem() == "" {
		d.Link.Up() // there is no connection to try before the first message
	}
	return feed.each(d.Sending, func(record *spool.Record) error {
		request, err := s.request(d.Waiting, record)
		if err != nil {
			return rejection{withoutURL(err)}
		}
		response, err := client.Do(request)
		if err != nil {
			return withoutURL(err)
		}
		defer response.Body.Close()
		reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
		err = fmt.Errorf("%s answered %s: %.200q", request.URL.Host, response.Status, reply)
		switch {
		case response.StatusCode/100 == 2:
			err = nil
		case s.blamesMessage(response.StatusCode):
			err = rejection{err}
		default:
			return err
		}
		d.Link.Up()
		return err
	})
}

// blamesMessage tells a status that is about this message from one that an operator or time can mend.
func (s *restSink) blamesMessage(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	case http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed:
		return s.routed()
	}
	return status/100 == 4
}

func (s *restSink) request(ctx context.Context, record *spool.Record) (*http.Request, error) {
	var route restRoute
	if s.routed() && record.Topic != "" {
		if err := json.Unmarshal([]byte(record.Topic), &route); err != nil {
			return nil, err
		}
	}
	var body []byte
	if s.BodyType != "none" {
		body = record.Payload
	}
	request, err := http.NewRequestWithContext(ctx, s.Method, s.origin+cmp.Or(route.Path, s.path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if contentType := contentTypes[s.BodyType]; contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	for name, value := range s.Headers {
		if routed, ok := route.Headers[name]; ok {
			value = routed
		}
		request.Header.Set(name, value)
	}
	return request, nil
}

// withoutURL drops the URL from an error, since it may hold a key.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
