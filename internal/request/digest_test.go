package request

import (
	"encoding/base64"
	"testing"
)

func TestCredential(t *testing.T) {
	token := func(claims string) string {
		return "eyJh." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".sig"
	}
	lasting := token(`{"sub":"ann","iat":1,"exp":99999}`)
	for _, c := range [][3]string{
		{"Bearer a:b", "", "a:b"},
		{"Basic aWQ=", "", "aWQ="},
		{"Bot 1:2", "", "1:2"},
		{"plain", "", "plain"},
		{"AWS4-HMAC-SHA256 Credential=AKID/20270104/us-east-1/sqs/aws4_request, SignedHeaders=host;x-amz-date, Signature=ab", "", "AKID"},
		{"", "X-Amz-Credential=AKID%2F20270104%2Fus-east-1&X-Amz-Signature=ab", "AKID"},
		{"", "id=7&AWSAccessKeyId=AKID&Signature=ab", "AKID"},
		{"", "id=7&signature=ab", ""},
		{"", "id=7", ""},
		{"AWS AKID:c2ln==", "", "AKID"},
		{"SharedKey account:c2ln=", "", "account"},
		{`OAuth oauth_consumer_key="app", oauth_nonce="1", oauth_token="ann", oauth_signature="ab"`, "", "ann"},
		{`Hawk id="ann", ts="1", nonce="2", mac="3"`, "", "ann"},
		{`Digest username="ann", nonce="1", response="2"`, "", "ann"},
		{`Signature keyId="ann",signature="ab"`, "", "ann"},
		{"Bearer " + token(`{"iss":"app","iat":100,"exp":160}`), "", "app"},
		{"Bearer " + lasting, "", lasting},
	} {
		if got := Credential(c[0], c[1]); got != c[2] {
			t.Errorf("%q and %q gave %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestDigest(t *testing.T) {
	for _, c := range []struct {
		a, b                   string
		sameContent, sameShape bool
	}{
		{a: "page=1", b: "page=2"},
		{a: "a=1&b=2", b: "a=2&b=1"},
		{a: "to=u12345678%40example.com", b: "to=u87654321%40example.com"},
		{a: "nonce=&page=1", b: "nonce=&page=2"},
		{a: `{"timestamp":{"from":1}}`, b: `{"timestamp":{"from":2}}`},
		{a: "q=a&_=1&oauth_nonce=1&X-Amz-Date=1", b: "q=a&_=2&oauth_nonce=2&X-Amz-Date=2", sameContent: true, sameShape: true},
		{a: `{"signature": "a/b==", "ts":1}`, b: `{"signature": "c+d=", "ts":2}`, sameContent: true, sameShape: true},
		{a: `{"idempotency_key":"a"}`, b: `{"idempotency_key":"b"}`, sameContent: true, sameShape: true},
		{a: `{"jsonrpc":"2.0","params":{"id":7},"id":1}`, b: `{"jsonrpc":"2.0","params":{"id":7},"id":2}`, sameContent: true, sameShape: true},
		{a: `{"jsonrpc":"2.0","params":{"id":7},"id":1}`, b: `{"jsonrpc":"2.0","params":{"id":8},"id":1}`},
		{a: `{"id":1}`, b: `{"id":2}`},
		{a: `{"at":"2027-01-04T15:00:00Z"}`, b: `{"at":"2027-01-04T15:00:01Z"}`, sameShape: true},
		{a: "--0a1b2c3d4e5f\r\nfile", b: "--5f4e3d2c1b0a\r\nfile", sameShape: true},
	} {
		var a, b Digest
		a.Add([]byte(c.a))
		b.Add([]byte(c.b))
		if (a.Content == b.Content) != c.sameContent || (a.Shape == b.Shape) != c.sameShape {
			t.Errorf("%q and %q gave %+v and %+v", c.a, c.b, a, b)
		}
	}
}
