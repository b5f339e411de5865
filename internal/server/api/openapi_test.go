package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/internal/server/function"
)

type openAPI struct {
	Paths      map[string]map[string]any
	Components map[string]map[string]struct{ Properties map[string]any }
}

func served(t *testing.T) (document openAPI) {
	response := httptest.NewRecorder()
	(&API{Admin: http.NotFoundHandler()}).Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &document))
	return document
}

func TestTheDescriptionHasExactlyTheRoutes(t *testing.T) {
	var described []string
	for path, operations := range served(t).Paths {
		delete(operations, "parameters")
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(new(API).routes())), described)
}

func TestTheDescriptionHasEveryFieldOfAFunction(t *testing.T) {
	var fields []string
	for field := range reflect.TypeFor[function.Definition]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, name)
	}
	assert.ElementsMatch(t, fields, slices.Collect(maps.Keys(served(t).Components["schemas"]["Function"].Properties)))
}

func TestEveryReferenceInTheDescriptionResolves(t *testing.T) {
	components := served(t).Components
	references := regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(string(description), -1)
	require.NotEmpty(t, references)
	for _, reference := range references {
		assert.Contains(t, components[reference[1]], reference[2])
	}
}
