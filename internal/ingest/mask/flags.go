package mask

import (
	"regexp"
	"slices"
	"strings"
)

// flag finds the value after "--api-key " and the like, and the passwords that programs take by a flag of one letter.
func (s *search) flag(at int) {
	text := s.text
	if at == 0 || text[at-1] > ' ' && !isQuote(text[at-1]) || at+2 >= len(text) || !flagStarts[text[at+1]] {
		return
	}
	end := nameBytes.near(text, at)
	name, from := text[at:end], argumentGap.near(text, end)
	hasNext := strings.ContainsAny(text[end:from], " ,") && from < len(text) && text[from] != '-'
	switch {
	case name == "-u" || name == "--user" || name == "--proxy-user":
		if hasNext {
			s.login(from)
		} else if strings.HasPrefix(text[end:], "=") {
			s.login(argumentGap.near(text, end+1))
		}
	case text[at+1] == 'u' && strings.HasPrefix(text[end:], ":") && s.follows(takesLoginJoined, at+len("-u")):
		s.login(at + len("-u"))
	case name == "-p" || name == "-a":
		if hasNext && s.follows(takesPasswordNext, end) {
			s.bareValue(from, namesPassword, asArgument)
		} else if !strings.Contains(text[end:from], " ") && s.follows(takesPasswordJoined, end) {
			s.bareValue(from, namesPassword, asArgument)
		}
	case text[at+1] == 'p' && s.follows(takesPasswordJoined, at+len("-p")):
		s.bareValue(at+len("-p"), namesPassword, asArgument)
	case hasNext:
		if kind := flagNaming(name); kind != namesNothing {
			s.flagValue(from, kind)
		}
	}
}

// flagValue allows for prose about a flag, as in "the --password option".
func (s *search) flagValue(from int, kind naming) {
	value := s.text[from:valueBytes.near(s.text, from)]
	isProse := s.inContent && !isQuote(s.text[from-1]) && !strings.ContainsAny(value, "0123456789!@#^*_")
	if isProse {
		s.bareValue(from, kind, asWord)
	} else {
		s.bareValue(from, kind, asArgument)
	}
}

// login finds the password in curl's user:password.
func (s *search) login(from int) {
	user, password, _ := strings.Cut(s.text[from:valueBytes.near(s.text, from)], ":")
	// Docker's -u takes a user and a group.
	if !isCount(password) && password != user && !strings.HasPrefix(password, "/") && !strings.ContainsAny(user, "$/") {
		s.bareValue(from+len(user)+1, namesPassword, asArgument)
	}
}

// command matches one up to the flag by which it takes a password. Each match holds one of the words, which are
// far quicker to rule out.
type command struct {
	words   []string
	pattern *regexp.Regexp
}

var (
	takesPasswordNext = command{
		[]string{"sshpass", " login", "mongo", "redis-cli"},
		regexp.MustCompile(`(sshpass -p|((docker|podman|az|oc) login|mongo(sh|dump|restore))( [^\n\\;|&]*)? -p|redis-cli( [^\n\\;|&]*)? -a)$`),
	}
	takesLoginJoined    = command{[]string{"curl"}, regexp.MustCompile(`curl( [^\n\\;|&]*)? -u$`)}
	takesPasswordJoined = command{[]string{"sshpass", "mysql", "mariadb"}, regexp.MustCompile(`(sshpass|(mysql|mariadb)[a-z-]*( [^\n\\;|&]*)?) -p$`)}
)

func (s *search) follows(c command, end int) bool {
	before := s.text[max(0, end-reach):end]
	return slices.ContainsFunc(c.words, func(word string) bool { return strings.Contains(before, word) }) && c.pattern.MatchString(before)
}

var (
	flagStarts = setOf(func(b byte) bool { return strings.IndexByte("-upa", b) >= 0 })
	// argumentGap lies between two arguments of a command line, or of a printed list.
	argumentGap = setOf(func(b byte) bool { return b == ' ' || b == ',' || b == '\\' || isQuote(b) })
)

// flagNaming reads an argument that may be a flag whose value is the next argument.
func flagNaming(argument string) naming {
	kind, _ := namingOf(argument)
	switch {
	case argument == "-password", argument == "--pass":
		return namesPassword
	case !strings.HasPrefix(argument, "--") || strings.HasPrefix(argument, "--no-") || kind == namesHeaders:
		return namesNothing
	case argument == "--token":
		return namesToken
	}
	return kind
}
