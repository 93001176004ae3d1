#include "modem.h"

#include "scale.h"

enum { SETTLE_MS = 250, REPLY_MS = 3000, REBOOT_MS = 5000, SEND_MS = 15000, JOIN_MS = 20000 };
enum { FIRST_YEAR = 2025, LAST_YEAR = 2099 };  // a clock that was never set says 1970, 2000, 2020 or 2106

// Each command ends with a space. One with a % is left out where that does not apply: see `applies`.
// A mark before a command changes how its reply is taken:
enum {
    MAY_FAIL = '?',
    UNHEEDED = '~',  // it wakes the modem, or ends half a command from before, so the reply may be anything
    REBOOTS = '!'    // even if it changes nothing, and before the reply's line has ended; only out of LoRaWAN mode
};

// The Wio-E5 has one AS923 plan, whose channels are moved for the others. Without FORCE it answers a join from
// its stored session, and never asks the network.
static const char *const WIO_E5_JOBS[PONDEAR_JOBS] = {
    [PONDEAR_JOB_NONE] = "",
    [PONDEAR_JOB_WAKE] = "~AT AT ",
    [PONDEAR_JOB_SET_UP] =
        ("AT+MODE=LWOTAA AT+DR=%r AT+CH=NUM,%c AT+CH=0,%0,DR0,DR5 AT+CH=1,%1,DR0,DR5 AT+RXWIN2=%0,DR2 "
         "AT+ID=DevEui,\"%d\" AT+ID=AppEui,\"%j\" AT+KEY=APPKEY,\"%k\" AT+PORT=8 ?AT+ID=DevEui "),
    [PONDEAR_JOB_FIX_RATE] = "AT+ADR=OFF AT+DR=DR%n ",
    [PONDEAR_JOB_JOIN] = "AT+JOIN=FORCE ",
    [PONDEAR_JOB_ASK] = "AT+LW=LCR ?AT+LW=DTR ",
    [PONDEAR_JOB_SEND] = "AT+MSGHEX=\" ",
    [PONDEAR_JOB_FLUSH] = "AT+MSG ",
    [PONDEAR_JOB_READ_TIME] = "AT+RTC=UTCMS ",
    [PONDEAR_JOB_SLEEP] = "AT+LOWPOWER ",
};

// With LPM the RAK3172 sleeps by itself. Its join makes no retries of its own, which nothing would count.
static const char *const RAK3172_JOBS[PONDEAR_JOBS] = {
    [PONDEAR_JOB_NONE] = "",
    [PONDEAR_JOB_WAKE] = "~AT AT ",
    [PONDEAR_JOB_SET_UP] = ("AT+NWM=? !AT+NWM=1 ~AT AT+NJM=1 AT+CFM=0 AT+BAND=%b AT+MASK=00%m "
                            "AT+DEVEUI=%d AT+APPEUI=%j AT+APPKEY=%k ?AT+DEVEUI=? ?AT+LPM=1 ~AT "),
    [PONDEAR_JOB_FIX_RATE] = "AT+ADR=0 AT+DR=%n ",
    [PONDEAR_JOB_JOIN] = "AT+JOIN=1:0:10:0 ",
    [PONDEAR_JOB_ASK] = "AT+LINKCHECK=1 ?AT+TIMEREQ=1 ",
    [PONDEAR_JOB_SEND] = "AT+SEND=8: ",
    [PONDEAR_JOB_FLUSH] = "",
    [PONDEAR_JOB_READ_TIME] = "AT+LTIME=? ",
    [PONDEAR_JOB_SLEEP] = "",
};

static const char *commands(const pondear_modem *modem, const pondear_radio *radio) {
    return (radio->modem == PONDEAR_WIO_E5 ? WIO_E5_JOBS : RAK3172_JOBS)[modem->job];
}

PONDEAR_APART void write_text(const char *text, const pondear_output *output) {
    while (*text) output->write(output->context, (uint8_t)*text++);
}

// A number below 100.
PONDEAR_APART void write_number(int number, const pondear_output *output) {
    uint32_t tens = pondear_divide((uint32_t)number, 10);
    if (tens) output->write(output->context, (uint8_t)('0' + tens));
    output->write(output->context, (uint8_t)('0' + (uint32_t)number - 10 * tens));
}

void pondear_write_hex(const uint8_t *bytes, size_t size, const pondear_output *output) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < size; i++) {
        output->write(output->context, (uint8_t)digits[bytes[i] >> 4]);
        output->write(output->context, (uint8_t)digits[bytes[i] & 15]);
    }
}

static int applies(char value, const pondear_radio *radio) {
    if (value == 'd') return radio->given & PONDEAR_DEV_EUI;
    if (value == 'j') return radio->given & PONDEAR_JOIN_EUI;
    if (value == 'k') return radio->given & PONDEAR_KEY;
    if (value == 'c' || value == 'm') return radio->region == PONDEAR_US915 || radio->region == PONDEAR_AU915;
    if (value <= '1') return radio->region > PONDEAR_AS923_1;
    return 1;
}

static void write_value(char value, const pondear_radio *radio, const pondear_output *output) {
    static const char plans[][6] = {"EU868", "US915", "AU915", "AS923"};
    static const char channels_mhz[][2][6] = {{"921.4", "921.6"}, {"916.6", "916.8"}, {"917.3", "917.5"}};
    static const uint8_t bands[] = {4, 5, 6, 8, 9, 10, 11};
    int region = radio->region, sub_band = radio->sub_band - 1;
    uint8_t mask = (uint8_t)(1 << (sub_band & 7));
    if (value == 'd' || value == 'j') pondear_write_hex(value == 'd' ? radio->dev_eui : radio->join_eui, 8, output);
    if (value == 'k') pondear_write_hex(radio->key, sizeof radio->key, output);
    if (value == 'r') write_text(plans[region < PONDEAR_AS923_1 ? region : PONDEAR_AS923_1], output);
    if (value == 'b') write_number(bands[region], output);
    if (value == 'n') write_number(pondear_data_rate(region, radio->spreading_factor), output);
    if (value <= '1') write_text(channels_mhz[region - PONDEAR_AS923_2][value - '0'], output);
    if (value == 'm') pondear_write_hex(&mask, 1, output);
    if (value == 'c') {
        write_number(8 * sub_band, output);
        write_text("-", output);
        write_number(8 * sub_band + 7, output);
        write_text(",", output);
        write_number(64 + sub_band, output);
    }
}

// Moves on to the job's next command that applies. Returns 0 if there is none.
static int advance(pondear_modem *modem, const pondear_radio *radio) {
    const char *list = commands(modem, radio);
    while (list[modem->next]) {
        int wanted = list[modem->next] != REBOOTS || !modem->lorawan_mode;
        for (modem->command = modem->next; list[modem->next++] != ' ';)
            if (list[modem->next] == '%' && !applies(list[modem->next + 1], radio)) wanted = 0;
        if (wanted) return 1;
    }
    return 0;
}

static uint32_t patience_ms(const pondear_modem *modem, char mark) {
    if (mark == UNHEEDED) return SETTLE_MS;
    if (mark == REBOOTS) return REBOOT_MS;
    if (modem->job == PONDEAR_JOB_JOIN) return JOIN_MS;
    return modem->job == PONDEAR_JOB_SEND || modem->job == PONDEAR_JOB_FLUSH ? SEND_MS : REPLY_MS;
}

static int is_unheeded(char mark) { return mark == UNHEEDED || mark == REBOOTS; }

void pondear_modem_begin(pondear_modem *modem, int job) {
    modem->job = (uint8_t)job;
    modem->command = modem->next = 0;
    modem->outcome = PONDEAR_MODEM_DONE;
    modem->wait_ms = 0;
    modem->lorawan_mode = 0;
}

int pondear_modem_step(pondear_modem *modem, const pondear_radio *radio, int64_t now_ms, const pondear_output *output) {
    const char *command = commands(modem, radio) + modem->command;
    if (modem->outcome == PONDEAR_MODEM_PENDING) {
        if (now_ms < modem->deadline_ms) return PONDEAR_MODEM_PENDING;
        modem->outcome = modem->so_far;
        modem->filled = 0;  // a line that never ended
    }
    if (modem->outcome != PONDEAR_MODEM_DONE && *command != MAY_FAIL) return modem->outcome;
    if (!advance(modem, radio)) return PONDEAR_MODEM_DONE;

    command = commands(modem, radio) + modem->command;
    modem->outcome = PONDEAR_MODEM_PENDING;
    modem->so_far = is_unheeded(*command) ? PONDEAR_MODEM_DONE : PONDEAR_MODEM_SILENT;
    modem->deadline_ms = now_ms + patience_ms(modem, *command);
    for (command += *command != 'A'; *command != ' '; command++) {
        if (*command == '%') write_value(*++command, radio, output);
        else output->write(output->context, (uint8_t)*command);
    }
    if (modem->job != PONDEAR_JOB_SEND) write_text("\r\n", output);
    return PONDEAR_MODEM_PENDING;
}

void pondear_modem_end_payload(const pondear_radio *radio, const pondear_output *output) {
    write_text(radio->modem == PONDEAR_WIO_E5 ? "\"\r\n" : "\r\n", output);
}

// What a line from either modem can say. Words may stand anywhere in it, since noise may precede them.
enum {
    SAYS_ERROR = 1 << 0,
    SAYS_START = 1 << 1,
    SAYS_END = 1 << 2,
    SAYS_JOINED = 1 << 3,
    SAYS_JOIN_FAILED = 1 << 4,
    SAYS_WAIT = 1 << 5,
    SAYS_BUSY = 1 << 6,
    SAYS_NOT_JOINED = 1 << 7,
    SAYS_TOO_LONG = 1 << 8,
    SAYS_REFUSED = 1 << 9,
    SAYS_DOWNLINK = 1 << 10,
    SAYS_TIME = 1 << 11,
    SAYS_LORAWAN_MODE = 1 << 12
};

typedef struct {
    const char *words;
    uint16_t meaning;
} phrase;

static const phrase WIO_E5_PHRASES[] = {
    {"ERROR", SAYS_ERROR},
    {"Joined already", SAYS_ERROR},
    {": Start", SAYS_START},
    {": Done", SAYS_END},
    {"Network joined", SAYS_JOINED},
    {"NetID", SAYS_JOINED},
    {"No band in", SAYS_WAIT},
    {"busy", SAYS_BUSY},
    {"Please join", SAYS_NOT_JOINED},
    {"Length error", SAYS_TOO_LONG},
    {"No free channel", SAYS_REFUSED},
    {"DR error", SAYS_REFUSED},
    {": Link ", SAYS_DOWNLINK},
    {": RXWIN", SAYS_DOWNLINK},
    {"+RTC:", SAYS_TIME},
    {NULL, 0},
};

static const phrase RAK3172_PHRASES[] = {
    {"AT_", SAYS_ERROR},
    {":TX_DONE", SAYS_END},
    {":JOINED", SAYS_JOINED},
    {":JOIN_FAILED", SAYS_JOIN_FAILED},
    {"Restricted_Wait", SAYS_WAIT},
    {"AT_BUSY", SAYS_BUSY},
    {"AT_NO_NETWORK", SAYS_NOT_JOINED},
    {"AT_PARAM", SAYS_TOO_LONG},
    {"LINKCHECK:0", SAYS_DOWNLINK},
    {"TIMEREQ_OK", SAYS_DOWNLINK},
    {"s on ", SAYS_TIME},
    {"NWM=1", SAYS_LORAWAN_MODE},
    {NULL, 0},
};

// How many characters of `text` are the beginning of `words`.
PONDEAR_APART int common_length(const char *text, const char *words) {
    int length = 0;
    while (words[length] && text[length] == words[length]) length++;
    return length;
}

static unsigned meanings(const char *line, const phrase *phrases) {
    unsigned found = 0;
    for (; phrases->words; phrases++)
        for (const char *at = line; *at; at++)
            if (!phrases->words[common_length(at, phrases->words)]) found |= phrases->meaning;
    return found;
}

static int is_digit(char c) { return c >= '0' && c <= '9'; }

// Reads the next number, and moves past it.
PONDEAR_APART uint32_t read_number(const char **text) {
    uint32_t number = 0;
    while (**text && !is_digit(**text)) ++*text;
    for (; is_digit(**text); ++*text) number = 10 * number + (uint32_t)(**text - '0');
    return number;
}

// The Wio-E5 says "2026-05-21 04:30:00.250", and the RAK3172 "04h30m00s on 05/21/2026". Both are in UTC.
static void read_time(pondear_modem *modem, const char *text, int year_first, int64_t now_ms) {
    enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, PARTS };
    static const uint8_t rak_order[PARTS] = {HOUR, MINUTE, SECOND, MONTH, DAY, YEAR};
    static const uint16_t days_before[12] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    uint32_t parts[PARTS];
    for (int i = 0; i < PARTS; i++) parts[year_first ? i : rak_order[i]] = read_number(&text);
    if (parts[YEAR] < FIRST_YEAR || parts[YEAR] > LAST_YEAR || parts[MONTH] - 1 >= 12 || parts[DAY] - 1 >= 31) return;
    if (parts[HOUR] >= 24 || parts[MINUTE] >= 60 || parts[SECOND] > 60) return;

    uint32_t leap_days = (parts[YEAR] - 1968 - (parts[MONTH] <= 2)) / 4;
    uint32_t days = 365 * (parts[YEAR] - 1970) + leap_days + days_before[parts[MONTH] - 1] + parts[DAY] - 1;
    uint32_t unix_s = ((24 * days + parts[HOUR]) * 60 + parts[MINUTE]) * 60 + parts[SECOND];
    modem->time_offset_ms = (int64_t)pondear_scale(unix_s, 1000, 1) - now_ms;
}

// A reply begins with its command's name: "+DR:" for "AT+DR=DR3", and "+AT:" for "AT".
static int answers(const char *line, const char *command) {
    const char *name = command + (*command != 'A');
    if (name[2] == '+') name += 3;
    for (; *line; line++) {
        int length = common_length(line + 1, name);
        if (*line == '+' && line[1 + length] == ':' && (name[length] == '=' || name[length] == ' ')) return 1;
    }
    return 0;
}

// "Done" also follows a join that failed, and a refusal has no "Done".
static int read_wio_e5(pondear_modem *modem, unsigned says, const char *command) {
    int joining = modem->job == PONDEAR_JOB_JOIN;
    if (!joining && modem->job != PONDEAR_JOB_SEND && modem->job != PONDEAR_JOB_FLUSH) {
        if (says & SAYS_ERROR) return PONDEAR_MODEM_REJECTED;
        return answers(modem->line, command) ? PONDEAR_MODEM_DONE : PONDEAR_MODEM_PENDING;
    }
    if (says & SAYS_WAIT) return PONDEAR_MODEM_DUTY_CYCLE;
    if (says & SAYS_BUSY) return PONDEAR_MODEM_BUSY;
    if (says & SAYS_NOT_JOINED) return PONDEAR_MODEM_NOT_JOINED;
    if (says & SAYS_TOO_LONG) return PONDEAR_MODEM_TOO_LONG;
    if (says & SAYS_REFUSED) return PONDEAR_MODEM_REFUSED;
    if (says & SAYS_ERROR && modem->so_far == PONDEAR_MODEM_SILENT)  // after a start, it answers noise on the line
        return joining ? PONDEAR_MODEM_REJECTED : PONDEAR_MODEM_REFUSED;
    if (says & (SAYS_START | SAYS_END) && modem->so_far == PONDEAR_MODEM_SILENT)
        modem->so_far = joining ? PONDEAR_MODEM_JOIN_FAILED : PONDEAR_MODEM_DONE;
    if (says & SAYS_JOINED) modem->so_far = PONDEAR_MODEM_DONE;
    return says & SAYS_END ? modem->so_far : PONDEAR_MODEM_PENDING;
}

// Every command gets "OK" or an error at once. The end of a join or a send comes later, as an event.
static int read_rak3172(pondear_modem *modem, unsigned says) {
    const char *line = modem->line;
    int joining = modem->job == PONDEAR_JOB_JOIN, sending = modem->job == PONDEAR_JOB_SEND;
    int ok = line[0] == 'O' && line[1] == 'K' && !line[2];
    if (says & SAYS_LORAWAN_MODE || (line[0] == '1' && !line[1])) modem->lorawan_mode = 1;
    if (ok && !joining && !sending) return PONDEAR_MODEM_DONE;
    if (ok) modem->so_far = joining ? PONDEAR_MODEM_JOIN_FAILED : PONDEAR_MODEM_DONE;
    if (joining && says & SAYS_JOINED) return PONDEAR_MODEM_DONE;
    if (joining && says & SAYS_JOIN_FAILED) return PONDEAR_MODEM_JOIN_FAILED;
    if (modem->so_far != PONDEAR_MODEM_SILENT)
        return sending && says & SAYS_END ? modem->so_far : PONDEAR_MODEM_PENDING;

    if (!(says & SAYS_ERROR)) return PONDEAR_MODEM_PENDING;
    if (says & SAYS_BUSY) return modem->wait_ms ? PONDEAR_MODEM_DUTY_CYCLE : PONDEAR_MODEM_BUSY;
    if (!sending) return PONDEAR_MODEM_REJECTED;
    if (says & SAYS_NOT_JOINED) return PONDEAR_MODEM_NOT_JOINED;
    if (!(says & SAYS_TOO_LONG)) return PONDEAR_MODEM_REFUSED;
    modem->so_far = PONDEAR_MODEM_TOO_LONG;  // the TX_DONE that follows is of an empty frame
    return PONDEAR_MODEM_PENDING;
}

void pondear_modem_receive(pondear_modem *modem, const pondear_radio *radio, uint8_t byte, int64_t now_ms) {
    if (byte != '\r' && byte != '\n') {
        int printable = byte >= ' ' && byte <= '~';
        if (printable && modem->filled < sizeof modem->line - 1) modem->line[modem->filled++] = (char)byte;
        return;
    }
    modem->line[modem->filled] = 0;
    modem->filled = 0;
    const char *line = modem->line, *command = commands(modem, radio) + modem->command;
    int wio = radio->modem == PONDEAR_WIO_E5;
    unsigned says = meanings(line, wio ? WIO_E5_PHRASES : RAK3172_PHRASES);

    if (says & SAYS_DOWNLINK) modem->downlink = 1;  // the RAK3172 tells of it after the send has ended
    if (modem->outcome != PONDEAR_MODEM_PENDING || is_unheeded(*command)) return;
    if (says & SAYS_TIME && modem->job == PONDEAR_JOB_READ_TIME) read_time(modem, line, wio, now_ms);
    if (says & SAYS_WAIT) modem->wait_ms = read_number(&line);
    modem->outcome = (uint8_t)(wio ? read_wio_e5(modem, says, command) : read_rak3172(modem, says));
}
