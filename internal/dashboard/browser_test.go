//go:build tools

package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/weirmeter/weir/internal/expect"
)

// A browser is one tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
	// complaints is what the console would show as errors.
	complaints *expect.Log
}

func newBrowser(t *testing.T) *browser {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(time.Minute), chromedp.Env("TZ=Asia/Kathmandu"),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 150*time.Second)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := &browser{t: t, complaints: new(expect.Log)}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(cancel)
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page:\n%s\nthe console:\n%s", text, b.complaints)
		}
	})
	return b
}

func (b *browser) hear(event any) {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
		text, _ := json.Marshal(e)
		fmt.Fprintf(b.complaints, "%s\n", text)
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError {
			fmt.Fprintln(b.complaints, e.Entry.Text, e.Entry.URL)
		}
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	expect.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// eval runs a script, in which each %s is an argument as a string literal, and returns its value as text.
func (b *browser) eval(script string, args ...string) string {
	b.t.Helper()
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i], _ = json.Marshal(arg)
	}
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(script, quoted...)+")"))
	expect.NoError(b.t, err)
	return value
}

// sees waits until the first element that matches holds each text.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		expect.Eventually(b.t, selector+" shows "+text, func() bool {
			return b.eval("document.querySelector(%s)?.innerText.includes(%s)", selector, text) == "true"
		})
	}
}

// visit goes to a fragment, and waits for the page with that title to load in full.
func (b *browser) visit(fragment, title string) {
	b.t.Helper()
	b.eval("location.hash = %s", fragment)
	b.sees("h1", title)
	b.settle()
}

func (b *browser) settle() {
	b.t.Helper()
	expect.Eventually(b.t, "the page loads", func() bool { return b.eval(`document.querySelector('[aria-busy="true"]')`) == "null" })
}

// press uses the keyboard on the last button or link with that text, which is a dialog's if one is open.
func (b *browser) press(text string) {
	b.t.Helper()
	expect.Eventually(b.t, text+" takes the focus", func() bool {
		return b.eval(`([...document.querySelectorAll("a, button")].findLast(e => e.innerText === %[1]s)?.focus(), document.activeElement.innerText === %[1]s)`, text) == "true"
	})
	b.keys("\r")
}

// enter replaces what a field holds.
func (b *browser) enter(name, text string) {
	b.t.Helper()
	expect.Eventually(b.t, name+" takes the focus", func() bool {
		return b.eval(`(document.getElementsByName(%[1]s)[0]?.focus(), document.activeElement.select?.(), document.activeElement.name === %[1]s)`, name) == "true"
	})
	b.keys(text)
}

func (b *browser) keys(text string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(text))
}

// secret reads the dialog that shows one, and closes it.
func (b *browser) secret() string {
	b.t.Helper()
	b.sees("dialog", "Done")
	secret := b.eval(`document.querySelector(".secret input").value`)
	b.press("Done")
	expect.Eventually(b.t, "the secret leaves the page", func() bool { return b.eval("document.body.outerHTML.includes(%s)", secret) == "false" })
	return secret
}
