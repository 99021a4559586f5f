package process

import "testing"

func TestALineReachesCmdWithItsQuotes(t *testing.T) {
	const line = `"C:\Program Files\node.exe" app.js --name "a b"`
	if got, ok := cmdLine([]string{"cmd", "/C", line}); !ok || got != `cmd /S /C "`+line+`"` {
		t.Errorf("got %s", got)
	}
	if got, ok := cmdLine([]string{"node", "/C", line}); ok {
		t.Errorf("another program's arguments became %s", got)
	}
}
